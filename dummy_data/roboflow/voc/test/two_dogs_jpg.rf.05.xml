<annotation>
<filename>two_dogs_jpg.rf.05.jpg</filename>
<source><database>roboflow.com</database></source>
<size><width>96</width><height>64</height></size>
<object><name>dog</name><bndbox><xmin>7</xmin><ymin>5</ymin><xmax>37</xmax><ymax>37</ymax></bndbox></object>
<object><name>dog</name><bndbox><xmin>49</xmin><ymin>21</ymin><xmax>91</xmax><ymax>61</ymax></bndbox></object>
</annotation>