<annotation>
<filename>one_dog_jpg.rf.04.jpg</filename>
<source><database>roboflow.com</database></source>
<size><width>96</width><height>64</height></size>
<object><name>dog</name><bndbox><xmin>49</xmin><ymin>17</ymin><xmax>97</xmax><ymax>65</ymax></bndbox></object>
</annotation>