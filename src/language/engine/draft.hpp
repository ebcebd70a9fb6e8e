#pragma once

#include "language/engine/decoder.hpp"
#include "runtime/device_request.hpp"

// How a draft model is put beside its main model.

namespace wootz::language {

// Throws Error unless the main model is to run where drafts can be checked.
void require_device_for_draft(const runtime::DeviceRequest& device);

// On the CPU. Its cache is no larger than `cache_tokens`, as in make_decoder(), and its context no longer
// than the main model's.
std::unique_ptr<Decoder> make_draft_decoder(const std::shared_ptr<const runtime::Model>& draft,
                                            const Decoder& main, int64_t cache_tokens);

}  // namespace wootz::language
