<annotation>
<filename>both_jpg.rf.01.jpg</filename>
<source><database>roboflow.com</database></source>
<size><width>96</width><height>64</height></size>
<object><name>cat</name><bndbox><xmin>7</xmin><ymin>9</ymin><xmax>43</xmax><ymax>49</ymax></bndbox></object>
<object><name>dog</name><bndbox><xmin>55</xmin><ymin>25</ymin><xmax>85</xmax><ymax>57</ymax></bndbox></object>
</annotation>