// The PTX instructions that inline assembly may use. Each is a function named after the instruction, with
// underscores for dots and colons, whose parameters are its operands in the order of the instruction's text.
// Outputs are references. One that a whole warp executes together uses meet() of warp.hpp.
#pragma once

#include "abi.hpp"
#include "integers.hpp"
#include "narrow_floats.hpp"
#include "warp.hpp"

namespace standin::ptx {

inline void cvt_f32_f16(float& wide, unsigned short bits) { wide = from_float16(bits); }
inline void cvt_rn_f16_f32(unsigned short& bits, float wide) { bits = to_float16(wide); }
inline void cvt_rn_bf16_f32(unsigned short& bits, float wide) { bits = to_bfloat16(wide); }

inline void dp4a_u32_s32(int& result, unsigned a, int b, int sum) {
  result = dot_bytes<unsigned_byte, signed_byte>(a, b, sum);
}

// A prefetch never faults.
template <class Address>
void prefetch_global_L2(Address) {}

#if __CUDA_ARCH__ >= 900
inline void griddepcontrol_wait() { standin_wait_for_earlier_grids(); }
inline void griddepcontrol_launch_dependents() {}
#endif

}  // namespace standin::ptx
