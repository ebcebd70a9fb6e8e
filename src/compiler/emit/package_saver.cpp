#include "compiler/emit/package_saver.hpp"

namespace wootz::emit {

PackageSaver::PackageSaver(const std::string& path, compiler::Options options)
    : options_(std::move(options)), file_(path) {
  runtime::require_package_name(path);
  options_.take_outline = [this](runtime::Program outline) {
    // Deferred if the system has no thread to spare.
    weights_ = std::async(std::launch::async | std::launch::deferred,
                          [this, outline = std::move(outline)] { writer_.write_weights(outline); });
  };
}

void PackageSaver::finish(const runtime::Program& program) {
  if (options_.progress) options_.progress("saving");
  if (weights_.valid()) {
    weights_.get();
  } else {
    writer_.write_weights(program);
  }
  writer_.write_rest(program);
  file_.commit_durably();
}

}  // namespace wootz::emit
