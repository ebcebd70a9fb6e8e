#pragma once

#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {

// LSTM, with these in place of its inputs W, [directions, 4 * hidden, features], and R, [directions,
// 4 * hidden, hidden]. It reads the attributes and the other inputs, 0 and 3 to 7.
Results lstm_with_weights(OnnxCall& c, ops::Value input_weights, ops::Value hidden_weights);

}  // namespace wootz::onnx
