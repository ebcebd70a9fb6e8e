#pragma once

#include "wootz/llm.h"
#include "wootz/reply.hpp"

namespace wootz::capi {

// Calls the callback with a view of the reply, and gives its result.
int32_t pass_reply(const Reply& reply, wootz_llm_reply_callback callback, void* argument);

}  // namespace wootz::capi
