<annotations>
<meta><project><labels><label><name>cat</name></label><label><name>dog</name></label></labels></project></meta>
<image name="both_jpg.rf.01.jpg" subset="train" width="96" height="64">
<box label="cat" xtl="6" ytl="8" xbr="42" ybr="48"/>
<box label="dog" xtl="54" ytl="24" xbr="84" ybr="56"/>
</image>
<image name="one cat_jpg.rf.02.jpg" subset="train" width="96" height="64">
<box label="cat" xtl="0" ytl="0" xbr="48" ybr="40"/>
</image>
<image name="nobody_jpg.rf.03.jpg" subset="train" width="96" height="64">
</image>
<image name="one_dog_jpg.rf.04.jpg" subset="valid" width="96" height="64">
<box label="dog" xtl="48" ytl="16" xbr="96" ybr="64"/>
</image>
<image name="two_dogs_jpg.rf.05.jpg" subset="test" width="96" height="64">
<box label="dog" xtl="6" ytl="4" xbr="36" ybr="36"/>
<box label="dog" xtl="48" ytl="20" xbr="90" ybr="60"/>
</image>
</annotations>