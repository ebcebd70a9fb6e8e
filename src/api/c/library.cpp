// What belongs to no model.

#include "api/c/status.hpp"
#include "runtime/cpu/thread_count.hpp"

using namespace wootz;
using namespace wootz::capi;

const char* wootz_version() { return WOOTZ_VERSION; }

wootz_status wootz_get_threads(uint32_t* count) {
  return guarded(WOOTZ_BAD_CALL, [&] { *not_null(count, "count") = runtime::thread_count(); });
}

wootz_status wootz_set_threads(uint32_t count) {
  return guarded(WOOTZ_BAD_CALL, [&] { runtime::set_thread_count(count); });
}
