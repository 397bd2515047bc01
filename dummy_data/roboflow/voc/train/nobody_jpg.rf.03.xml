<annotation>
<filename>nobody_jpg.rf.03.jpg</filename>
<source><database>roboflow.com</database></source>
<size><width>96</width><height>64</height></size>
</annotation>