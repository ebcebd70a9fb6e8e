#include "language/engine/draft.hpp"

#include "base/error.hpp"
#include "language/engine/attachments.hpp"
#include "runtime/model.hpp"

namespace wootz::language {

// "auto" is refused too, or a program would work only on machines that have no GPU.
void require_device_for_draft(const runtime::DeviceRequest& device) {
  require(device.kind == runtime::DeviceRequest::Kind::cpu,
          "a draft model works only on the CPU; leave out the draft model, or choose the device 'cpu'");
}

std::unique_ptr<Decoder> make_draft_decoder(const std::shared_ptr<const runtime::Model>& draft,
                                            const Decoder& main, int64_t cache_tokens) {
  const int64_t context =
      std::min(static_cast<int64_t>(main.limits().context), cache_limits_of(draft->program()).context);
  return make_decoder(draft, context, cache_tokens);
}

}  // namespace wootz::language
