// A language model's replies. wootz/_reply.py gives them their public form.

#include "reply.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <tuple>
#include <utility>

#include "arguments.hpp"
#include "language/engine/reading.hpp"

namespace wootz::python {
namespace {

nb::tuple tuple_of(const TokenLogprob& token) {
  return nb::make_tuple(token.token, nb::bytes(token.bytes.data(), token.bytes.size()), token.logprob);
}

nb::list logprobs_of(const Reply& reply) {
  nb::list tokens;
  for (const auto& [chosen, top] : reply.logprobs) {
    nb::list likeliest;
    for (const TokenLogprob& token : top) likeliest.append(tuple_of(token));
    tokens.append(nb::make_tuple(tuple_of(chosen), likeliest));
  }
  return tokens;
}

nb::list tool_calls_of(const Reply& reply) {
  nb::list calls;
  for (const auto& [index, id, name, arguments] : reply.tool_calls)
    calls.append(nb::make_tuple(index, id, name, arguments));
  return calls;
}

nb::tuple usage_of(const Reply& reply) {
  const auto& [prompt, cached, completion, reasoning, first_seconds, completion_seconds] = reply.usage;
  return nb::make_tuple(prompt, cached, completion, reasoning, first_seconds, completion_seconds);
}

std::optional<std::string_view> finish_reason_of(const Reply& reply) {
  return reply.ending ? std::optional(finish_reason(*reply.ending)) : std::nullopt;
}

}  // namespace

ReplyReader::ReplyReader(std::shared_ptr<SharedGenerator> generator, language::Generation generation)
    : generator_(std::move(generator)),
      so_far_(generation.choices()),
      generation_(std::make_unique<language::Generation>(std::move(generation))) {
  for (Reply& reply : so_far_) reply.choice = &reply - so_far_.data();
}

std::vector<Reply> ReplyReader::read_together(const std::vector<ReplyReader*>& readers) {
  if (readers.empty()) return {};
  return readers.front()->generator_->call([&](language::Generator&) {
    std::vector<language::Generation> generations;
    std::vector<Reply> replies;
    for (ReplyReader* reader : readers) {
      generations.push_back(std::move(*std::exchange(reader->generation_, nullptr)));
      replies.resize(replies.size() + reader->choices());
    }
    read_parts(generations, [&](const Reply& part) { replies[part.choice] += part; }, signal_check());
    return replies;
  });
}

std::optional<Reply> ReplyReader::next() {
  if (!generation_) return std::nullopt;
  std::optional<Reply> part =
      generator_->call([&](language::Generator&) { return generation_->next(signal_check()); });
  if (part) so_far_[part->choice] += *part;
  return part;
}

void ReplyReader::close() {
  if (generation_ && generator_->is_torn()) std::ignore = generation_.release();
  generation_.reset();
  generator_.reset();  // A finished stream must not keep a replaced model loaded.
}

void define_replies(nb::module_& module) {
  nb::class_<Reply>(module, "Reply")
      .def_ro("choice", &Reply::choice)
      .def_ro("text", &Reply::text)
      .def_ro("reasoning", &Reply::reasoning)
      .def_prop_ro("tool_calls", tool_calls_of)
      .def_prop_ro("logprobs", logprobs_of)
      .def_prop_ro("usage", usage_of)
      .def_prop_ro("finish_reason", finish_reason_of)
      .def_prop_ro("filled_context", [](const Reply& reply) { return reply.ending == Ending::context_full; });
  nb::class_<ReplyReader>(module, "Generation")
      .def_static("read_together", &ReplyReader::read_together)
      .def("next", &ReplyReader::next)
      .def("close", &ReplyReader::close)
      .def_prop_ro("choices", &ReplyReader::choices)
      .def("so_far", &ReplyReader::so_far, nb::rv_policy::reference_internal);
}

}  // namespace wootz::python
