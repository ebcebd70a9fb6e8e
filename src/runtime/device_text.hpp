#pragma once

#include "runtime/model.hpp"

// Where a model runs, in words.

namespace wootz::runtime {

// Why a GPU refuses all of a language model's `step`. It has the other entry points to generate text with.
inline constexpr std::string_view paged_cache_refusal = "its entry point has a paged KV cache";

// "cpu" or "cuda:0".
std::string device_name(const Model& model);

// How many steps a model that has a GPU leaves on the CPU, as a sentence. Empty if there are none.
std::string split_notice(const Model& model);

}  // namespace wootz::runtime
