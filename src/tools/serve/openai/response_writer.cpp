// The Responses API. Its output is a list of items, and a stream announces the start, each delta and the end
// of every one.

#include <ctime>

#include "tools/serve/openai/writer.hpp"

namespace wootz::serve {
namespace {

struct OutputItem {
  enum Kind : uint8_t { reasoning, message, function_call };
  Kind kind;
  std::string id;
  std::string text = {};  // Or the arguments.
  std::vector<Logprobs> logprobs = {};
  ToolCall call = {};

  // What the names of its delta and done events start with.
  std::string events() const {
    return std::array{"reasoning_text", "output_text", "function_call_arguments"}[kind];
  }

  Json part() const {
    if (kind == reasoning) return Json::object({{"type", "reasoning_text"}, {"text", text}});
    return Json::object({{"type", "output_text"},
                         {"text", text},
                         {"annotations", Json::list()},
                         {"logprobs", logprob_list(logprobs)}});
  }

  Json json(std::string_view status) const {
    const Json content = status == "in_progress" ? Json::list() : Json::list({part()});
    Json::Members members{
        {"id", id}, {"type", std::array{"reasoning", "message", "function_call"}[kind]}, {"status", status}};
    if (kind == reasoning) members.insert(members.end(), {{"summary", Json::list()}, {"content", content}});
    if (kind == message) members.insert(members.end(), {{"role", "assistant"}, {"content", content}});
    if (kind == function_call)
      members.insert(members.end(), {{"call_id", call.id}, {"name", call.name}, {"arguments", text}});
    return Json::object(members);
  }
};

class ResponseWriter : public ReplyWriter {
 public:
  ResponseWriter(const CompletionRequest& request, std::string model)
      : streams_(request.stream), model_(std::move(model)), parameters_(request.echoed_parameters) {
    announce("created", {{"response", whole()}});
    announce("in_progress", {{"response", whole()}});
  }

  void add(const Reply& part) override {
    // A token's text may come with a later one, so its log-probability waits for the next text.
    unshown_.insert(unshown_.end(), part.logprobs.begin(), part.logprobs.end());
    // The rest of the open call comes first, since text would close its item.
    for (const ToolCall& call : part.tool_calls)
      if (call.id.empty()) extend(OutputItem::function_call, call.arguments);
    extend(OutputItem::reasoning, part.reasoning);
    extend(OutputItem::message, part.text);
    for (const ToolCall& call : part.tool_calls) {
      if (call.id.empty()) continue;
      open({.kind = OutputItem::function_call, .id = random_id("fc_"), .call = call});
      extend(OutputItem::function_call, call.arguments);
    }
    if (!part.ending) return;
    is_cut_short_ = std::string_view(finish_reason(*part.ending)) == "length";
    const Usage& usage = part.usage;
    usage_ =
        Json::object({{"input_tokens", usage.prompt_tokens},
                      {"input_tokens_details",
                       Json::object({{"cached_tokens", usage.cached_tokens}, {"cache_write_tokens", 0}})},
                      {"output_tokens", usage.completion_tokens},
                      {"output_tokens_details", Json::object({{"reasoning_tokens", usage.reasoning_tokens}})},
                      {"total_tokens", usage.prompt_tokens + usage.completion_tokens}});
  }

  void finish() override {
    if (!open_) open({.kind = OutputItem::message, .id = random_id("msg_")});
    status_ = is_cut_short_ ? "incomplete" : "completed";
    close(status_);
    announce(status_, {{"response", whole()}});
  }

  void fail(const Refusal& refusal) override {
    close("incomplete");
    status_ = "failed";
    error_ = Json::object(
        {{"code", refusal.status >= 500 ? "server_error" : "invalid_prompt"}, {"message", refusal.what()}});
    announce(status_, {{"response", whole()}});
  }

  Json whole() const override {
    Json::Members members{
        {"id", id_},
        {"object", "response"},
        {"created_at", created_},
        {"status", status_},
        {"error", error_},
        {"incomplete_details", is_cut_short_ ? Json::object({{"reason", "max_output_tokens"}}) : Json()},
        {"model", model_},
        {"output", output_},
        {"usage", usage_},
        {"store", false}};
    members.insert(members.end(), parameters_.begin(), parameters_.end());
    return Json::object(members);
  }

 private:
  void announce(const std::string& event, Json::Members members) {
    if (!streams_) return;
    const std::string type = "response." + event;
    members.insert(members.begin(), {{"type", type}, {"sequence_number", sequence_number_++}});
    send_event(Json::object(members).text(), type);
  }

  void announce_within_item(const std::string& event, Json::Members members) {
    if (open_->kind != OutputItem::function_call) members.insert(members.begin(), {"content_index", 0});
    members.insert(members.begin(), {{"item_id", open_->id}, {"output_index", output_.size()}});
    announce(event, std::move(members));
  }

  void open(OutputItem item) {
    close("completed");
    open_ = std::move(item);
    announce("output_item.added", {{"output_index", output_.size()}, {"item", open_->json("in_progress")}});
    if (open_->kind != OutputItem::function_call)
      announce_within_item("content_part.added", {{"part", open_->part()}});
  }

  void extend(OutputItem::Kind kind, const std::string& delta) {
    if (delta.empty()) return;
    if (!open_ || open_->kind != kind)
      open({.kind = kind, .id = random_id(kind == OutputItem::message ? "msg_" : "rs_")});
    open_->text += delta;
    Json::Members members{{"delta", delta}};
    if (kind == OutputItem::message) {
      members.emplace_back("logprobs", logprob_list(unshown_));
      open_->logprobs.insert(open_->logprobs.end(), unshown_.begin(), unshown_.end());
    }
    unshown_.clear();
    announce_within_item(open_->events() + ".delta", std::move(members));
  }

  void close(std::string_view status) {
    if (!open_) return;
    const bool is_call = open_->kind == OutputItem::function_call;
    Json::Members members{{is_call ? "arguments" : "text", open_->text}};
    if (is_call) members.emplace_back("name", open_->call.name);
    if (open_->kind == OutputItem::message) members.emplace_back("logprobs", logprob_list(open_->logprobs));
    announce_within_item(open_->events() + ".done", std::move(members));
    if (!is_call) announce_within_item("content_part.done", {{"part", open_->part()}});
    Json item = open_->json(status);
    announce("output_item.done", {{"output_index", output_.size()}, {"item", item}});
    output_.push_back(std::move(item));
    open_.reset();
  }

  bool streams_;
  std::string model_;
  Json::Members parameters_;
  std::string id_ = random_id("resp_");
  int64_t created_ = std::time(nullptr);
  int64_t sequence_number_ = 0;
  std::string status_ = "in_progress";
  std::vector<Json> output_;  // The items that have ended.
  std::optional<OutputItem> open_;
  std::vector<Logprobs> unshown_;
  bool is_cut_short_ = false;
  Json usage_;
  Json error_;
};

}  // namespace

std::unique_ptr<ReplyWriter> make_response_writer(const CompletionRequest& request,
                                                  const std::string& model) {
  return std::make_unique<ResponseWriter>(request, model);
}

}  // namespace wootz::serve
