#include "api/c/llm/reply.hpp"

namespace wootz::capi {
namespace {

wootz_llm_logprob view_of(const TokenLogprob& token) {
  return {.token = token.token,
          .logprob = token.logprob,
          .text = token.bytes.c_str(),
          .bytes = token.bytes.size()};
}

}  // namespace

int32_t pass_reply(const Reply& reply, wootz_llm_reply_callback callback, void* argument) {
  std::vector<wootz_llm_tool_call> calls;
  calls.reserve(reply.tool_calls.size());
  for (const auto& [index, id, name, arguments] : reply.tool_calls)
    calls.push_back({index, id.c_str(), name.c_str(), arguments.c_str()});

  std::vector<wootz_llm_logprob> tokens;
  std::vector<std::vector<wootz_llm_logprob>> tops;
  for (const auto& [chosen, top] : reply.logprobs) {
    std::vector<wootz_llm_logprob>& likeliest = tops.emplace_back();
    for (const TokenLogprob& token : top) likeliest.push_back(view_of(token));
    wootz_llm_logprob& token = tokens.emplace_back(view_of(chosen));
    token.top = likeliest.data();
    token.top_count = likeliest.size();
  }

  const std::string reason(reply.ending ? finish_reason(*reply.ending) : "");
  const auto& [prompt, cached, completion, reasoning, first_seconds, completion_seconds] = reply.usage;
  const wootz_llm_reply view = {
      .index = reply.choice,
      .text = reply.text.c_str(),
      .text_bytes = reply.text.size(),
      .reasoning = reply.reasoning.c_str(),
      .reasoning_bytes = reply.reasoning.size(),
      .tool_calls = calls.data(),
      .tool_call_count = calls.size(),
      .logprobs = tokens.data(),
      .logprob_count = tokens.size(),
      .ending = static_cast<wootz_llm_ending>(reply.ending.value_or(Ending::cancelled)),
      .finish_reason = reason.c_str(),
      .usage = {prompt, cached, completion, reasoning, first_seconds, completion_seconds}};
  return callback(argument, &view);
}

}  // namespace wootz::capi
