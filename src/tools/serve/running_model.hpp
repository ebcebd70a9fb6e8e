#pragma once

#include <ctime>

#include "language/model/text_model.hpp"
#include "tools/serve/packer.hpp"

namespace wootz::serve {

struct NamedModel {
  language::TextModel model;
  std::string name;  // For clients.
};

// A model, with the thread that runs its requests.
class RunningModel {
 public:
  explicit RunningModel(NamedModel loaded);

  const language::TextModel& model() const { return loaded_.model; }
  const std::string& name() const { return loaded_.name; }
  int64_t loaded_at() const { return loaded_at_; }  // In Unix time.
  // Only an embedder or a reranker has one.
  Packer& packer() { return *packer_; }

  language::EngineMetrics metrics() const;
  // Waits for its thread. No request goes on after this.
  void stop();

 private:
  NamedModel loaded_;
  int64_t loaded_at_ = std::time(nullptr);
  std::unique_ptr<Packer> packer_;
  std::jthread engine_;
};

}  // namespace wootz::serve
