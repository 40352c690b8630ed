<?xml version="1.0"?>
<!-- Links and joints that the bundled robots share. -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <material name="frame"><color rgba="0.35 0.37 0.40 1"/></material>
  <material name="arm"><color rgba="0.90 0.45 0.10 1"/></material>
  <material name="carbon"><color rgba="0.12 0.12 0.13 1"/></material>
  <material name="steel"><color rgba="0.75 0.77 0.80 1"/></material>

  <!-- A solid cylinder along the link's x axis, from its origin. -->
  <xacro:macro name="beam" params="name length radius mass material">
    <link name="${name}">
      <xacro:cylinder length="${length}" radius="${radius}" mass="${mass}" material="${material}"
                      xyz="${length / 2} 0 0" rpy="0 ${pi / 2} 0"/>
    </link>
  </xacro:macro>

  <!-- The inertial and the visual of a solid cylinder along z of the given frame. -->
  <xacro:macro name="cylinder" params="length radius mass material xyz:='0 0 0' rpy:='0 0 0'">
    <xacro:property name="across" value="${mass * (3 * radius**2 + length**2) / 12}"/>
    <inertial>
      <origin xyz="${xyz}" rpy="${rpy}"/>
      <mass value="${mass}"/>
      <inertia ixx="${across}" iyy="${across}" izz="${mass * radius**2 / 2}" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="${xyz}" rpy="${rpy}"/>
      <geometry><cylinder length="${length}" radius="${radius}"/></geometry>
      <material name="${material}"/>
    </visual>
  </xacro:macro>

  <!-- A passive joint has no effort or velocity limit of its own, but URDF demands both. -->
  <xacro:macro name="hinge"
               params="name parent child axis lower upper xyz:='0 0 0' rpy:='0 0 0' effort:=0 velocity:=100">
    <joint name="${name}" type="revolute">
      <parent link="${parent}"/>
      <child link="${child}"/>
      <origin xyz="${xyz}" rpy="${rpy}"/>
      <axis xyz="${axis}"/>
      <limit lower="${lower}" upper="${upper}" effort="${effort}" velocity="${velocity}"/>
    </joint>
  </xacro:macro>

  <!-- A hinge without limits, for mechanisms in the x-z plane. A positive angle turns x towards z. -->
  <xacro:macro name="pin" params="name parent child at:=0 angle:=0 effort:=0 velocity:=0">
    <joint name="${name}" type="continuous">
      <parent link="${parent}"/>
      <child link="${child}"/>
      <origin xyz="${at} 0 0" rpy="0 ${-angle} 0"/>
      <axis xyz="0 -1 0"/>
      <xacro:if value="${effort > 0}"><limit effort="${effort}" velocity="${velocity}"/></xacro:if>
    </joint>
  </xacro:macro>

  <!-- A hinge like `pin` that closes a loop. -->
  <xacro:macro name="closing_pin" params="name first first_at second second_at">
    <loop name="${name}" type="revolute">
      <predecessor link="${first}"><origin xyz="${first_at} 0 0"/></predecessor>
      <successor link="${second}"><origin xyz="${second_at} 0 0"/></successor>
      <axis xyz="0 -1 0"/>
    </loop>
  </xacro:macro>
</robot>
