<?xml version="1.0"?>
<!--
  A Delta robot of the 1.1 m pick-and-place class, with revolute joints only: 3RR[2RR]R.
  The dimensions and masses are representative, and not those of any product.
-->
<robot name="delta" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="delta_frame.xacro"/>

  <!-- A bar across the limb, which holds one end of both rods. -->
  <xacro:macro name="bar" params="name mass middle:=0">
    <link name="${name}">
      <xacro:cylinder length="${spacing}" radius="0.008" mass="${mass}" material="steel"
                      xyz="0 ${middle} 0" rpy="${pi / 2} 0 0"/>
    </link>
  </xacro:macro>

  <xacro:macro name="limb" params="n azimuth carries_platform:=false">
    <xacro:driven_arm n="${n}" azimuth="${azimuth}"/>
    <xacro:bar name="elbow_bar${n}" mass="0.06"/>
    <xacro:hinge name="elbow${n}" parent="arm${n}" child="elbow_bar${n}" axis="0 1 0"
                 xyz="${arm} 0 0" lower="0.15" upper="2.9"/>

    <!-- The parallelogram. -->
    <xacro:beam name="rod${n}a" length="${rod}" radius="0.008" mass="$(arg rod_mass)" material="carbon"/>
    <xacro:beam name="rod${n}b" length="${rod}" radius="0.008" mass="$(arg rod_mass)" material="carbon"/>
    <xacro:bar name="wrist_bar${n}" mass="0.05" middle="${-spacing / 2}"/>
    <xacro:hinge name="rod${n}a_top" parent="elbow_bar${n}" child="rod${n}a" axis="0 0 1"
                 xyz="0 ${spacing / 2} 0" lower="-0.9" upper="0.9"/>
    <xacro:hinge name="rod${n}b_top" parent="elbow_bar${n}" child="rod${n}b" axis="0 0 1"
                 xyz="0 ${-spacing / 2} 0" lower="-0.9" upper="0.9"/>
    <xacro:hinge name="rod${n}a_bottom" parent="rod${n}a" child="wrist_bar${n}" axis="0 0 1"
                 xyz="${rod} 0 0" lower="-0.9" upper="0.9"/>
    <loop name="rod${n}b_bottom" type="revolute">
      <predecessor link="rod${n}b"><origin xyz="${rod} 0 0"/></predecessor>
      <successor link="wrist_bar${n}"><origin xyz="0 ${-spacing} 0"/></successor>
      <axis xyz="0 0 1"/>
    </loop>

    <!-- One limb carries the platform in the tree; the others close loops on it. -->
    <xacro:if value="${carries_platform}">
      <link name="wrist_pin"/>
      <xacro:hinge name="wrist${n}" parent="wrist_bar${n}" child="wrist_pin" axis="0 1 0"
                   xyz="0 ${-spacing / 2} 0" lower="${-pi}" upper="0"/>
      <joint name="platform_mount" type="fixed">
        <parent link="wrist_pin"/>
        <child link="platform"/>
        <origin xyz="${-platform_radius} 0 0" rpy="0 0 ${-azimuth}"/>
      </joint>
    </xacro:if>
    <xacro:unless value="${carries_platform}">
      <loop name="wrist${n}" type="revolute">
        <predecessor link="wrist_bar${n}"><origin xyz="0 ${-spacing / 2} 0"/></predecessor>
        <successor link="platform">
          <origin xyz="${platform_radius * cos(azimuth)} ${platform_radius * sin(azimuth)} 0" rpy="0 0 ${azimuth}"/>
        </successor>
        <axis xyz="0 1 0"/>
      </loop>
    </xacro:unless>
  </xacro:macro>

  <xacro:limb n="1" azimuth="0" carries_platform="true"/>
  <xacro:limb n="2" azimuth="${2 * pi / 3}"/>
  <xacro:limb n="3" azimuth="${4 * pi / 3}"/>

  <xacro:macro name="limb_settings" params="n">
    <actuator joint="motor${n}"/>
    <home joint="motor${n}" position="${arm_angle}"/>
    <home joint="elbow${n}" position="${elbow_angle}"/>
  </xacro:macro>

  <mb_dynamics>
    <task link="platform" coordinates="x y z"/>
    <xacro:limb_settings n="1"/>
    <xacro:limb_settings n="2"/>
    <xacro:limb_settings n="3"/>
    <home joint="wrist1" position="${-arm_angle - elbow_angle}"/>
  </mb_dynamics>
</robot>
