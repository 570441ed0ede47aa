<?xml version="1.0" encoding="UTF-8"?>
<!--
  A 64 MB shared-memory segment for Fast DDS. The default, 512 kB, is smaller than one frame, so
  frames are resent or lost. The segment belongs to the sender: give this file to the camera too,
  through FASTRTPS_DEFAULT_PROFILES_FILE (from Kilted on, FASTDDS_DEFAULT_PROFILES_FILE).

  It names no UDP transport on purpose. ROS keeps a process on this machine (ROS_LOCALHOST_ONLY,
  ROS_AUTOMATIC_DISCOVERY_RANGE) by replacing the built-in transports, and one named here would
  stay open beside them.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>toolseg_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>67108864</segment_size>
      <!-- A frame travels in 64 kB pieces; the queue holds as many as the segment does. -->
      <port_queue_capacity>1024</port_queue_capacity>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="toolseg" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>toolseg_shared_memory</transport_id>
      </userTransports>
      <useBuiltinTransports>true</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
