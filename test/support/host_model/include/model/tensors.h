// LocalTensor and GlobalTensor.
//
// Here and in the other headers every count and stride is an int64_t, whatever the vendor's narrower type, so that
// the model sees a value that the chip would have truncated.
#pragma once

#include "types.h"

namespace host_model {

// The bytes [start, end) of one of the memories in a core.
struct Local {
    Type type;
    AscendC::TPosition position;
    int64_t start, end;
    int64_t sub_block = 0;  // Whose unified buffer it is, when the cube writes there.
};

struct Global {
    Type type;
    uintptr_t address;
};

Local MakeLocal(Type type, AscendC::TPosition position, int64_t address, int64_t elements);
Local Advance(Local tensor, int64_t elements);
Bits GetValue(const Local& tensor, int64_t index);
void SetValue(const Local& tensor, int64_t index, Bits value);
Bits GetValue(const Global& tensor, int64_t index);
void SetValue(const Global& tensor, int64_t index, Bits value);

}  // namespace host_model

namespace AscendC {

template <typename T> struct LocalTensor {
    LocalTensor() = default;
    LocalTensor(TPosition position, int64_t address, int64_t elements)
        : raw(host_model::MakeLocal(host_model::Element<T>::type, position, address, elements)) {}

    LocalTensor operator[](int64_t offset) const {
        LocalTensor view;
        view.raw = host_model::Advance(raw, offset);
        return view;
    }
    template <typename U> LocalTensor<U> ReinterpretCast() const {
        LocalTensor<U> view;
        view.raw = {host_model::Element<U>::type, raw.position, raw.start, raw.end};
        return view;
    }
    T GetValue(int64_t index) const { return host_model::FromBits<T>(host_model::GetValue(raw, index)); }
    void SetValue(int64_t index, T value) const { host_model::SetValue(raw, index, host_model::ToBits(value)); }

    host_model::Local raw{};
};

enum class CacheMode : uint8_t { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL };

template <typename T> struct GlobalTensor {
    void SetGlobalBuffer(T* buffer) { raw.address = reinterpret_cast<uintptr_t>(buffer); }
    const T* GetPhyAddr() const { return reinterpret_cast<T*>(raw.address); }
    void SetL2CacheHint(CacheMode) {}  // It changes no value.

    GlobalTensor operator[](uint64_t offset) const { return {{raw.type, raw.address + offset * sizeof(T)}}; }
    T GetValue(int64_t index) const { return host_model::FromBits<T>(host_model::GetValue(raw, index)); }
    void SetValue(int64_t index, T value) { host_model::SetValue(raw, index, host_model::ToBits(value)); }

    host_model::Global raw{host_model::Element<T>::type, 0};
};

}  // namespace AscendC
