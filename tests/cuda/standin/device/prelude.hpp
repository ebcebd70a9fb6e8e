// What NVRTC provides without an #include. It uses no system header, so that compiling is quick.
#pragma once

#include "atomics.hpp"
#include "integers.hpp"
#include "language.hpp"
#include "math.hpp"
#include "ptx.hpp"
#include "tensor_cores.hpp"
#include "transfers.hpp"
#include "vectors.hpp"
#include "warp.hpp"
