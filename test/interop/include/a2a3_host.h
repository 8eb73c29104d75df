// The device's own code for A2 and A3, over intrinsics that only record their calls. It computes nothing, but all its
// assertions fire. The vendor's host build includes only part of it.
#pragma once

#include <pto/npu/a2a3/TAnd.hpp>
#include <pto/npu/a2a3/TBitwiseSOp.hpp>
#include <pto/npu/a2a3/TColExpand.hpp>
#include <pto/npu/a2a3/TColExpandAdd.hpp>
#include <pto/npu/a2a3/TColExpandDiv.hpp>
#include <pto/npu/a2a3/TColExpandMax.hpp>
#include <pto/npu/a2a3/TColExpandMin.hpp>
#include <pto/npu/a2a3/TColExpandMul.hpp>
#include <pto/npu/a2a3/TColExpandSub.hpp>
#include <pto/npu/a2a3/TColProd.hpp>
#include <pto/npu/a2a3/TExpandS.hpp>
#include <pto/npu/a2a3/TGather.hpp>
#include <pto/npu/a2a3/TFillPad.hpp>
#include <pto/npu/a2a3/TInsert.hpp>
#include <pto/npu/a2a3/TOr.hpp>
#include <pto/npu/a2a3/TRowExpandAdd.hpp>
#include <pto/npu/a2a3/TRowExpandDiv.hpp>
#include <pto/npu/a2a3/TRowExpandMax.hpp>
#include <pto/npu/a2a3/TRowExpandMin.hpp>
#include <pto/npu/a2a3/TRowExpandMul.hpp>
#include <pto/npu/a2a3/TRowExpandSub.hpp>
#include <pto/npu/a2a3/TRowReduceIdxOps.hpp>
#include <pto/npu/a2a3/TTrans.hpp>

enum { EVENT_ID1 = 1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

// The scalar pipe reads and writes tiles through plain pointers, so their addresses have to be the host's.
alignas(256) inline char tile_memory[192 << 10];
inline uint64_t OnHost(uint64_t address) { return address < sizeof tile_memory ? uint64_t(tile_memory) + address : address; }
#define TASSIGN(tile, address) pto::TASSIGN(tile, OnHost(address))
