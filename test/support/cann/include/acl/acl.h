// The few parts of ACL that the stand-in has. test/interop builds it against the vendor's header instead.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef int aclError;
typedef void* aclrtContext;
typedef void* aclrtStream;

enum { ACL_SUCCESS = 0, ACL_ERROR_UNINITIALIZE = 100001, ACL_ERROR_REPEAT_INITIALIZE = 100002 };
typedef enum { ACL_MEM_MALLOC_HUGE_FIRST } aclrtMemMallocPolicy;
typedef enum { ACL_MEMCPY_HOST_TO_DEVICE = 1, ACL_MEMCPY_DEVICE_TO_HOST } aclrtMemcpyKind;
typedef enum { ACL_DEV_ATTR_CUBE_CORE_NUM = 102, ACL_DEV_ATTR_VECTOR_CORE_NUM = 201 } aclrtDevAttr;
typedef enum { ACL_RT_THREAD_LEVEL } aclrtLastErrLevel;

#ifdef __cplusplus
extern "C" {
#endif

aclError aclInit(const char*);
aclError aclFinalize(void);
aclError aclrtGetLastError(aclrtLastErrLevel);
aclError aclrtGetDevice(int32_t*);
aclError aclrtSetDevice(int32_t);
aclError aclrtResetDevice(int32_t);
aclError aclrtGetDeviceInfo(uint32_t, aclrtDevAttr, int64_t*);
aclError aclrtCreateStream(aclrtStream*);
aclError aclrtSynchronizeStream(aclrtStream);
aclError aclrtDestroyStream(aclrtStream);
aclError aclrtMalloc(void**, size_t, aclrtMemMallocPolicy);
aclError aclrtFree(void*);
aclError aclrtMemcpy(void*, size_t, const void*, size_t, aclrtMemcpyKind);
aclError aclrtMemcpyAsync(void*, size_t, const void*, size_t, aclrtMemcpyKind, aclrtStream);

#ifdef __cplusplus
}
#endif
