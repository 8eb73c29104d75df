"""A stand-in for the CANN toolkit, with which the npu target runs on the host model of Ascend C."""
