// A strict model of the Ascend C calls that a kernel in the static-tensor style may use, for a host compiler.
//
// It is written from the vendor's API reference. The headers only describe each call; ../chip checks and executes it.
// They include nothing large, so that a kernel compiles in a blink.
#pragma once

#if __NPU_ARCH__ != 2201 && __NPU_ARCH__ != 3510
#error "define __NPU_ARCH__ as 2201 (A2, A3) or 3510 (A5)"
#endif

#define __global__
#define __vector__
#define __cube__
#define __mix__(cubes, vectors)
#define __schedmode__(mode)
#define __aicore__
#define __gm__
#define ASCEND_IS_AIC (host_model::IsCube())
#define ASCEND_IS_AIV (!host_model::IsCube())

#include "model/copies.h"
#include "model/cube.h"
#include "model/output.h"
#include "model/sorting.h"
#include "model/rearranging.h"
#include "model/system.h"
#include "model/vector.h"
