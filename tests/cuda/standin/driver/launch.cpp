// Checks a launch against the documented limits, and freezes its arguments.

#include <cstring>

#include "driver/grid.hpp"
#include "driver/module.hpp"
#include "driver/stream.hpp"

namespace standin {
namespace {

class Arguments {
 public:
  Arguments(const Function& function, void* const* values) {
    size_t end = 0;
    for (const Parameter* parameter = function.kernel->parameters; parameter->size > 0; ++parameter) {
      require(values != nullptr && *values != nullptr, CUDA_ERROR_INVALID_VALUE, "{} lacks an argument",
              function.name);
      const size_t start = (end + parameter->alignment - 1) / parameter->alignment * parameter->alignment;
      end = start + parameter->size;
      require(end <= max_parameter_bytes, CUDA_ERROR_INVALID_VALUE, "the parameters of {} exceed {} bytes",
              function.name, max_parameter_bytes);
      pointers_.push_back(std::memcpy(bytes_ + start, *values++, parameter->size));
      if (parameter->alignment >= alignof(void*)) find_host_pointers(*function.context, start, end);
    }
  }
  Arguments(const Arguments&) = delete;

  void* const* pointers() const { return pointers_.data(); }

  // A kernel could follow a pointer to the host here, so merely passing one counts as a fault.
  bool has_host_pointer() const { return has_host_pointer_; }

 private:
  void find_host_pointers(const Context& context, size_t start, size_t end) {
    for (size_t at = start; at < end; at += sizeof(CUdeviceptr)) {
      CUdeviceptr word = 0;
      std::memcpy(&word, bytes_ + at, sizeof word);
      // Smaller words are more likely sizes than addresses.
      has_host_pointer_ |= word >> 40 != 0 && !context.memory.holds(word, 0) && is_host_memory(word);
    }
  }

  alignas(64) std::byte bytes_[max_parameter_bytes];
  std::vector<void*> pointers_;
  bool has_host_pointer_ = false;
};

void check_limits(const Function& function, const CUlaunchConfig& config) {
  const auto within = [&](const char* what, uint64_t value, uint64_t least, uint64_t most) {
    require(least <= value && value <= most, CUDA_ERROR_INVALID_VALUE, "{}: {} is {}, outside {} to {}",
            function.name, what, value, least, most);
  };
  within("gridDim.x", config.gridDimX, 1, max_grid_width);
  within("gridDim.y", config.gridDimY, 1, max_grid_height);
  within("gridDim.z", config.gridDimZ, 1, max_grid_height);
  within("blockDim.x", config.blockDimX, 1, max_block_threads);
  within("blockDim.y", config.blockDimY, 1, max_block_threads);
  within("blockDim.z", config.blockDimZ, 1, max_block_depth);
  within("the number of threads", config.blockDimX * config.blockDimY * config.blockDimZ, 1,
         std::min(max_block_threads, function.kernel->max_threads));
  within("dynamic shared memory", config.sharedMemBytes, 0,
         function.opted_in_shared_bytes.value_or(default_shared_bytes));
}

bool may_start_early(const CUlaunchConfig& config) {
  bool early = false;
  for (unsigned i = 0; i < config.numAttrs; ++i) {
    require(config.attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            CUDA_ERROR_NOT_SUPPORTED, "the stand-in does not know this launch attribute");
    early = config.attrs[i].value.programmaticStreamSerializationAllowed != 0;
  }
  require(!early || machine().chip >= 90, CUDA_ERROR_NOT_SUPPORTED,
          "programmatic dependent launch needs sm_90");
  return early;
}

void run(Function& function, Grid grid, const Arguments& arguments) try {
  require(function.kernel != nullptr, CUDA_ERROR_LAUNCH_FAILED, "its module was unloaded before it ran");
  require(!arguments.has_host_pointer(), CUDA_ERROR_ILLEGAL_ADDRESS, "an argument points to host memory");
  // Both orders come up among the runs of one kernel, and among kernels that run once.
  if (function.runs == 0) function.runs = 1 + counts().kernels_run % 2;
  grid.reversed = function.runs++ % 2 == 0;
  ++counts().kernels_run;
  run_grid(grid);
  function.context->memory.check_margins();
} catch (Failure& failure) {
  failure.reason = fmt::format("kernel {}: {}", function.name, failure.reason);
  throw;
}

}  // namespace
}  // namespace standin

using namespace standin;

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction handle, void** values, void** extra) {
  return call([&] {
    const std::shared_ptr<Function> function = function_of(handle);
    require(extra == nullptr, CUDA_ERROR_NOT_SUPPORTED, "the stand-in takes only kernelParams");
    check_limits(*function, *config);
    const auto arguments = std::make_shared<const Arguments>(*function, values);
    const Grid grid{
        .kernel = function->kernel,
        .arguments = arguments->pointers(),
        .size = {config->gridDimX, config->gridDimY, config->gridDimZ},
        .block_size = {config->blockDimX, config->blockDimY, config->blockDimZ},
        .dynamic_shared_bytes = config->sharedMemBytes,
        .max_static_shared_bytes =
            function->opted_in_shared_bytes
                ? std::min(default_shared_bytes, max_shared_bytes() - *function->opted_in_shared_bytes)
                : default_shared_bytes - config->sharedMemBytes,
        .may_start_early = may_start_early(*config),
    };
    stream_of(config->hStream).submit([=] { run(*function, grid, *arguments); });
    ++counts().launches;
  });
}
