#include "wootz/jit.hpp"

#include "frontends/trace/cache.hpp"
#include "frontends/trace/gpu_memory.hpp"
#include "frontends/trace/memory_pool.hpp"
#include "frontends/trace/recorder.hpp"

namespace wootz {

void begin_trace(SourceLine line) { trace::begin_recording(line); }
void abort_trace() noexcept { trace::thread_recording().reset(); }
bool is_tracing() noexcept { return trace::thread_recording().id() != 0; }

TraceScope::TraceScope(SourceLine line) : trace_(trace::begin_recording(line)) {}

TraceScope::~TraceScope() {
  trace::Recording& recording = trace::thread_recording();
  if (recording.id() == trace_) recording.reset();
}

namespace trace_cache {

Stats stats() { return trace::Cache::instance().stats(); }
void set_capacity(int64_t entries) { trace::Cache::instance().set_capacity(entries); }
std::vector<Miss> recent_misses() { return trace::Cache::instance().recent_misses(); }

void clear() {
  trace::Cache::instance().clear();
  trace::free_kept_memory();
  trace::GpuBlock::free_kept();
}

}  // namespace trace_cache
}  // namespace wootz
