#pragma once

#include <memory>
#include <utility>

#include "tools/serve/openai/request.hpp"
#include "tools/serve/refusal.hpp"

namespace wootz::serve {

// Turns the parts of a request's replies into its endpoint's response: server-sent events if it streams, and
// otherwise one object.
class ReplyWriter {
 public:
  virtual ~ReplyWriter() = default;

  // The choices of all prompts are numbered in one row.
  virtual void add(const Reply& part) = 0;
  // After the last part.
  virtual void finish() = 0;
  // Ends a stream early.
  virtual void fail(const Refusal& refusal) = 0;

  // Those since the last call.
  std::string take_events() { return std::exchange(events_, {}); }
  // After finish(), for a request that does not stream.
  virtual Json whole() const = 0;

 protected:
  void send_event(std::string_view data, std::string_view name = {});

 private:
  std::string events_;
};

std::unique_ptr<ReplyWriter> make_writer(const CompletionRequest& request, const std::string& model);

// What make_writer() chooses from, and what those share.
std::unique_ptr<ReplyWriter> make_choice_writer(const CompletionRequest& request, const std::string& model);
std::unique_ptr<ReplyWriter> make_response_writer(const CompletionRequest& request, const std::string& model);

std::string random_id(std::string_view prefix);
// The API's spelling of a token that is only part of a character is "bytes:\xe2\x80".
std::string token_name(const TokenLogprob& token);
Json logprob_number(const TokenLogprob& token);
// As chat completions and responses list them.
Json logprob_list(std::span<const Logprobs> tokens);

}  // namespace wootz::serve
