#include "language/chat/jinja/globals.hpp"

#include <algorithm>
#include <ctime>

#include "base/error.hpp"
#include "language/chat/jinja/access.hpp"
#include "language/chat/jinja/limits.hpp"
#include "language/chat/jinja/methods.hpp"
#include "language/chat/jinja/printing.hpp"
#include "language/chat/jinja/strings.hpp"

namespace wootz::jinja {
namespace {

using Time = std::chrono::system_clock::time_point;

Value range(const Arguments& arguments) {
  const auto [first, second, step] = arguments.bind_positional({"start", "stop?", "step?"});
  const Value start = second ? *first : Value::integer(0, Origin::trusted);
  const Value& stop = second ? *second : *first;
  // Counting up from a number of the template's is its own doing, wherever it stops.
  const Origin origin = std::min(start.integer_origin(), step ? step->integer_origin() : Origin::trusted);
  Value result(std::make_shared<Range>(start.as_integer(), stop.as_integer(), step.integer_or(1), origin));
  require(length(result) <= limits::template_range_items, "a range is longer than the limit of {} items",
          limits::template_range_items);
  return result;
}

Dict make_dict(const Arguments& arguments) {
  require(arguments.positional.size() <= 1, "`{}` takes at most one argument besides keywords",
          arguments.callee);
  Dict dict;
  for (const Value& source : arguments.positional) {
    source.require_defined();
    for (const Value& item : to_list(source)) {
      const List pair = source.is_dict() ? List{item, get_item(source, item)} : unpack(item, 2);
      dict.set(pair[0], pair[1]);
    }
  }
  for (const auto& [key, value] : arguments.keywords) dict.set(key, value);
  return dict;
}

class DictType : public Object {
 public:
  DictType() : Object("function") {}

  bool is_callable() const override { return true; }
  Value call(Arguments& arguments) override {
    arguments.callee = "dict";
    return make_dict(arguments);
  }
  std::optional<Value> attribute(std::string_view name) override {
    if (name != "fromkeys") return {};
    return make_function("fromkeys", 0, [](Arguments& arguments) { return from_keys({}, arguments); });
  }
};

class Cycler : public Object {
 public:
  explicit Cycler(List items) : Object("cycler", items.nesting()), items_(std::move(items)) {}

  std::optional<Value> attribute(std::string_view name) override {
    if (name == "current") return items_[position_];
    if (name == "items") return Value::tuple(items_);
    if (name == "pos") return Value::integer(static_cast<int64_t>(position_));
    if (name != "next" && name != "reset") return {};
    const bool resets = name == "reset";
    return make_function(resets ? "reset" : "next", nesting(),
                         [this, resets, alive = shared_from_this()](Arguments& arguments) {
                           arguments.expect_none();
                           const size_t old =
                               std::exchange(position_, resets ? 0 : (position_ + 1) % items_.size());
                           return resets ? Value() : items_[old];
                         });
  }

 private:
  List items_;
  size_t position_ = 0;
};

Value cycler(const Arguments& arguments) {
  arguments.expect_no_keywords();
  require(!arguments.positional.empty(), "`cycler` needs at least one item");
  return Value(std::make_shared<Cycler>(arguments.positional));
}

Value joiner(const Arguments& arguments) {
  const auto [given] = arguments.bind({"sep?"});
  const Value separator = given.value_or(trusted(", "));
  return make_function("joiner", separator.nesting(), [separator, used = false](Arguments& call) mutable {
    call.expect_none();
    return std::exchange(used, true) ? separator : Text();
  });
}

Value raise_exception(const Arguments& arguments) {
  const auto [message] = arguments.bind({"message"});
  fail("{}", escaped(str(*message).bytes().substr(0, 1000)));
}

// One directive, as Python's datetime writes it for a time without a zone.
std::string format_directive(const std::string& directive, Time now) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(now);
  if (directive == "%f") return fmt::format("{:06}", (now - seconds) / std::chrono::microseconds(1));
  if (directive == "%z" || directive == "%Z") return {};
  if (std::string_view("%aAbBcCdDeFgGhHIjklmMnpPrRsStTuUVwWxXyY").find(directive.back()) == not_found) {
    fail("`{}` is not supported in `strftime_now`", excerpt(directive));
  }
  spend(16);
  const std::time_t time = std::chrono::system_clock::to_time_t(seconds);
  std::tm local{};
  localtime_r(&time, &local);
  char buffer[256];
  return {buffer, std::strftime(buffer, sizeof buffer, directive.c_str(), &local)};
}

Value format_time(const Arguments& arguments, Time now) {
  const auto [format] = arguments.bind({"format"});
  Text out;
  for (Text rest = format->text();;) {
    const size_t begin = find(rest.bytes(), "%");
    if (begin == not_found) return out + rest;
    const size_t end = std::min(rest.bytes().find_first_not_of("-_0^#", begin + 1), rest.size() - 1) + 1;
    const Text directive = rest.part(begin, end);
    out += rest.part(0, begin);
    out.append(format_directive(std::string(directive.bytes()), now), directive.origin());
    rest = rest.from(end);
  }
}

}  // namespace

Globals::Globals(Time now) {
  const auto add = [&](std::string_view name, std::function<Value(Arguments&)> body) {
    functions_.set(name, make_function(name, 0, std::move(body)));
  };
  functions_.set("dict", Value(std::make_shared<DictType>()));
  add("cycler", cycler);
  add("joiner", joiner);
  add("lipsum", [](Arguments&) -> Value { fail("`lipsum` is not supported"); });
  add("namespace", [this](Arguments& arguments) { return make_namespace(arguments); });
  add("raise_exception", raise_exception);
  add("range", range);
  add("strftime_now", [now](Arguments& arguments) { return format_time(arguments, now); });
}

Globals::~Globals() {
  for (const std::shared_ptr<Namespace>& space : namespaces_) space->clear();
}

Value Globals::make_namespace(const Arguments& arguments) {
  if (namespaces_.size() == next_sweep_) {
    std::erase_if(namespaces_,
                  [](const std::shared_ptr<Namespace>& space) { return space.use_count() == 1; });
    next_sweep_ = 2 * namespaces_.size() + 64;
  }
  const auto space = namespaces_.emplace_back(std::make_shared<Namespace>());
  for (const auto& [name, value] : make_dict(arguments)) space->set(name, value);
  return Value(space);
}

}  // namespace wootz::jinja
