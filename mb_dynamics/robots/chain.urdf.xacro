<?xml version="1.0"?>
<!-- Equal links in the x-z plane, which start in an arc of 2 rad. The chain hangs from one end, or is
     fixed at both. -->
<robot name="chain" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>
  <xacro:arg name="links" default="10"/>
  <xacro:arg name="both_ends" default="false"/>
  <xacro:arg name="length" default="0.1"/>
  <xacro:arg name="mass" default="1.0"/>
  <xacro:property name="links" value="$(arg links)"/>
  <xacro:property name="both_ends" value="$(arg both_ends)"/>
  <xacro:property name="length" value="$(arg length)"/>
  <xacro:property name="mass" value="$(arg mass)"/>

  <xacro:property name="bend" value="${2 / links}"/>
  <link name="link0"/>

  <!-- The macro halves its range, so that a thousand links nest only ten calls deep. -->
  <xacro:macro name="stretch" params="first last">
    <xacro:if value="${first == last}">
      <xacro:beam name="link${first}" length="${length}" radius="${length / 6}" mass="${mass}"
                  material="${'arm' if first % 2 else 'steel'}"/>
      <xacro:pin name="hinge${first}" parent="link${first - 1}" child="link${first}"
                 at="${0 if first == 1 else length}" angle="${bend / 2 - 1 if first == 1 else bend}"/>
    </xacro:if>
    <xacro:if value="${first &lt; last}">
      <xacro:stretch first="${first}" last="${(first + last) // 2}"/>
      <xacro:stretch first="${(first + last) // 2 + 1}" last="${last}"/>
    </xacro:if>
  </xacro:macro>
  <xacro:stretch first="1" last="${links}"/>

  <xacro:if value="${both_ends}">
    <xacro:closing_pin name="far_end" first="link${links}" first_at="${length}"
                       second="link0" second_at="${length * sin(1) / sin(bend / 2)}"/>
  </xacro:if>
</robot>
