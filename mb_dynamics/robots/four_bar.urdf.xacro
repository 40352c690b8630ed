<?xml version="1.0"?>
<!-- A crank-rocker in the x-z plane, of rods that weigh 2 kg per metre. If the shortest and the
     longest link are together as long as the other two, it has a change point. -->
<robot name="four_bar" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>
  <xacro:arg name="crank" default="0.4"/>
  <xacro:arg name="coupler" default="1.1"/>
  <xacro:arg name="rocker" default="0.9"/>
  <xacro:arg name="ground" default="1.0"/>
  <xacro:arg name="crank_angle" default="1.0"/>
  <xacro:property name="crank" value="$(arg crank)"/>
  <xacro:property name="coupler" value="$(arg coupler)"/>
  <xacro:property name="rocker" value="$(arg rocker)"/>
  <xacro:property name="ground" value="$(arg ground)"/>
  <xacro:property name="crank_angle" value="$(arg crank_angle)"/>

  <link name="base"/>
  <xacro:beam name="crank" length="${crank}" radius="0.018" mass="${2 * crank}" material="arm"/>
  <xacro:beam name="coupler" length="${coupler}" radius="0.018" mass="${2 * coupler}" material="steel"/>
  <xacro:beam name="rocker" length="${rocker}" radius="0.018" mass="${2 * rocker}" material="frame"/>
  <xacro:pin name="crank_pin" parent="base" child="crank" effort="100" velocity="30"/>
  <xacro:pin name="coupler_pin" parent="crank" child="coupler" at="${crank}"/>
  <xacro:pin name="rocker_pin" parent="base" child="rocker" at="${ground}"/>
  <xacro:closing_pin name="closing_pin" first="coupler" first_at="${coupler}"
                     second="rocker" second_at="${rocker}"/>

  <!-- The triangle of coupler and rocker, above the diagonal from the crank's tip to the rocker's pin. -->
  <xacro:property name="run" value="${ground - crank * cos(crank_angle)}"/>
  <xacro:property name="rise" value="${-crank * sin(crank_angle)}"/>
  <xacro:property name="diagonal" value="${sqrt(run**2 + rise**2)}"/>
  <xacro:property name="along" value="${(diagonal + (coupler**2 - rocker**2) / diagonal) / 2}"/>
  <xacro:property name="height" value="${sqrt(fabs(coupler**2 - along**2))}"/>
  <mb_dynamics>
    <actuator joint="crank_pin"/>
    <home joint="crank_pin" position="${crank_angle}"/>
    <home joint="coupler_pin" position="${atan2(rise, run) + atan2(height, along) - crank_angle}"/>
    <home joint="rocker_pin" position="${atan2(rise, run) + atan2(height, along - diagonal)}"/>
  </mb_dynamics>
</robot>
