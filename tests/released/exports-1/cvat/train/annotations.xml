<?xml version='1.0' encoding='utf-8'?>
<annotations>
  <version>1.1</version>
  <meta>
    <task>
      <mode>annotation</mode>
      <labels>
        <label>
          <name>1 euro</name>
          <type>any</type>
          <attributes />
        </label>
        <label>
          <name>Unlabeled</name>
          <type>any</type>
          <attributes />
        </label>
      </labels>
    </task>
  </meta>
  <image id="0" name="0.png" width="12" height="10">
    <box label="1 euro" occluded="0" xtl="3.00" ytl="2.00" xbr="9.00" ybr="6.00" source="manual" />
  </image>
  <image id="1" name="1.png" width="12" height="10">
    <box label="Unlabeled" occluded="0" xtl="3.00" ytl="2.00" xbr="9.00" ybr="6.00" source="manual" />
  </image>
</annotations>