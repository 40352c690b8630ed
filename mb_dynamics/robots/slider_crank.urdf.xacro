<?xml version="1.0"?>
<!-- A crank and a rod, of 2 kg per metre, that drive a piston along x. -->
<robot name="slider_crank" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>
  <xacro:arg name="crank" default="0.2"/>
  <xacro:arg name="rod" default="0.6"/>
  <xacro:arg name="piston_mass" default="1.0"/>
  <xacro:arg name="crank_angle" default="1.0"/>
  <xacro:property name="crank" value="$(arg crank)"/>
  <xacro:property name="rod" value="$(arg rod)"/>
  <xacro:property name="piston_mass" value="$(arg piston_mass)"/>
  <xacro:property name="crank_angle" value="$(arg crank_angle)"/>

  <link name="base"/>
  <xacro:beam name="crank" length="${crank}" radius="0.012" mass="${2 * crank}" material="arm"/>
  <xacro:beam name="rod" length="${rod}" radius="0.012" mass="${2 * rod}" material="steel"/>
  <link name="piston">
    <xacro:cylinder length="0.1" radius="0.04" mass="${piston_mass}" material="frame" rpy="0 ${pi / 2} 0"/>
  </link>
  <xacro:pin name="crank_pin" parent="base" child="crank" effort="100" velocity="30"/>
  <xacro:pin name="rod_pin" parent="crank" child="rod" at="${crank}"/>
  <joint name="slide" type="prismatic">
    <parent link="base"/>
    <child link="piston"/>
    <axis xyz="1 0 0"/>
    <limit lower="${-2 * (crank + rod)}" upper="${2 * (crank + rod)}" effort="0" velocity="0"/>
  </joint>
  <xacro:closing_pin name="piston_pin" first="rod" first_at="${rod}" second="piston" second_at="0"/>

  <xacro:property name="tilt" value="${asin(crank / rod * sin(crank_angle))}"/>
  <mb_dynamics>
    <task link="piston" coordinates="crank_pin"/>
    <actuator joint="crank_pin"/>
    <home joint="crank_pin" position="${crank_angle}"/>
    <home joint="rod_pin" position="${-tilt - crank_angle}"/>
    <home joint="slide" position="${crank * cos(crank_angle) + rod * cos(tilt)}"/>
  </mb_dynamics>
</robot>
