<?xml version="1.0" encoding="UTF-8"?>
<!-- The shop's settings -->
<shop xmlns:x="urn:shop" name="订单" limit='10'>
  <x:url>http://a/?b=1&amp;c=&#233;</x:url>
  <pool size="10"/>
  <note><![CDATA[a < b]]></note>
</shop>
