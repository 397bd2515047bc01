<annotation>
<filename>one cat_jpg.rf.02.jpg</filename>
<source><database>roboflow.com</database></source>
<size><width>96</width><height>64</height></size>
<object><name>cat</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>49</xmax><ymax>41</ymax></bndbox></object>
</annotation>