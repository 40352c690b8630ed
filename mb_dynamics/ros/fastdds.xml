<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS then listens on UDP alone, so that no peer sends to it through shared memory. -->
<profiles xmlns="http://www.eprosima.com">
  <participant profile_name="mb_dynamics" is_default_profile="true">
    <rtps>
      <defaultUnicastLocatorList>
        <locator><udpv4/></locator>
      </defaultUnicastLocatorList>
    </rtps>
  </participant>
</profiles>
