#include "language/chat/jinja/object.hpp"

#include "base/error.hpp"
#include "language/chat/jinja/access.hpp"
#include "language/chat/jinja/arithmetic.hpp"
#include "language/chat/jinja/comparison.hpp"
#include "language/chat/jinja/printing.hpp"

namespace wootz::jinja {
namespace {

class Function : public Object {
 public:
  Function(std::string_view name, int nesting, std::function<Value(Arguments&)> body)
      : Object("function", nesting), name_(name), body_(std::move(body)) {}

  bool is_callable() const override { return true; }
  Value call(Arguments& arguments) override {
    arguments.callee = name_;
    return body_(arguments);
  }
  Text repr() override { fail("printing the function `{}` is not supported; call it instead", name_); }

 private:
  std::string_view name_;
  std::function<Value(Arguments&)> body_;
};

class Generator : public Object {
 public:
  Generator(int nesting, Iterator next) : Object("generator", nesting), next_(std::move(next)) {}

  Iterator iterate() override {
    return [this, alive = shared_from_this()] { return next(); };
  }
  Text repr() override { fail("printing a generator is not supported; pass it through `list` first"); }

 private:
  std::optional<Value> next() {
    require(!running_, "a generator reads from itself");
    if (!next_) return {};
    const Recursion recursion;
    spend();
    running_ = true;
    std::optional<Value> item = next_();
    running_ = false;
    if (!item) next_ = nullptr;
    return item;
  }

  Iterator next_;
  bool running_ = false;
};

}  // namespace

Value Object::call(Arguments&) { fail("{} cannot be called", type_name_); }

Text Object::repr() { fail("printing a {} is not supported", type_name_); }

Value make_function(std::string_view name, int nesting, std::function<Value(Arguments&)> body) {
  spend(2);
  return Value(std::make_shared<Function>(name, nesting, std::move(body)));
}

Value make_generator(int nesting, Iterator next) {
  spend(2);
  return Value(std::make_shared<Generator>(nesting, std::move(next)));
}

Range::Range(int64_t start, int64_t stop, int64_t step, Origin origin)
    : Object("range"),
      start_(start),
      stop_(stop),
      step_(step),
      length_(count_steps(start, stop, step)),
      origin_(origin) {}

Value Range::at(size_t index) const {
  // The product may wrap around, but the sum lies within the range.
  return Value::integer(static_cast<int64_t>(start_ + uint64_t{index} * step_), origin_);
}

Value Range::slice(int64_t start, int64_t stop, int64_t step) const {
  const auto bound = [&](int64_t index) { return checked_add(start_, checked_multiply(index, step_)); };
  return Value(std::make_shared<Range>(bound(start), bound(stop), checked_multiply(step, step_), origin_));
}

std::optional<Value> Range::attribute(std::string_view name) {
  if (name == "start") return Value::integer(start_, origin_);
  if (name == "stop") return Value::integer(stop_, origin_);
  if (name == "step") return Value::integer(step_, origin_);
  require(name != "count" && name != "index", "`{}` of a range is not supported", name);
  return {};
}

Iterator Range::iterate() {
  return [this, alive = shared_from_this(), next = size_t{0}]() mutable -> std::optional<Value> {
    spend();
    if (next == length_) return {};
    return at(next++);
  };
}

Text Range::repr() {
  return untrusted(step_ == 1 ? fmt::format("range({}, {})", start_, stop_)
                              : fmt::format("range({}, {}, {})", start_, stop_, step_));
}

bool Range::equals(Object& other) {
  const auto* range = dynamic_cast<const Range*>(&other);
  return range && range->length_ == length_ && (length_ < 1 || range->start_ == start_) &&
         (length_ < 2 || range->step_ == step_);
}

DictView::DictView(const Value& dict, Part part)
    : Object(part == Part::keys     ? "dict_keys"
             : part == Part::values ? "dict_values"
                                    : "dict_items",
             dict.nesting()),
      dict_(dict),
      part_(part) {}

Iterator DictView::iterate() {
  return [dict = dict_, part = part_, next = dict_.dict().begin()]() mutable -> std::optional<Value> {
    spend();
    if (next == dict.dict().end()) return {};
    const auto& [key, value] = *next++;
    return part == Part::keys ? key : part == Part::values ? value : Value::tuple({key, value});
  };
}

Text DictView::repr() {
  return untrusted(type_name()) + untrusted("(") + jinja::repr(to_list(Value(shared_from_this()))) +
         untrusted(")");
}

bool DictView::equals(Object& other) {
  const auto* view = dynamic_cast<const DictView*>(&other);
  if (!view || part_ == Part::values || view->part_ == Part::values) return this == &other;
  // Keys and items compare as sets.
  if (view->dict_.dict().size() != dict_.dict().size()) return false;
  const Value others(other.shared_from_this());
  for (const Iterator next = iterate(); const std::optional<Value> item = next();) {
    if (!contains(others, *item)) return false;
  }
  return true;
}

bool LongInteger::equals(Object& other) {
  const auto* integer = dynamic_cast<const LongInteger*>(&other);
  return integer && equal(integer->digits_, digits_);
}

void Namespace::set(const Value& name, Value value) {
  if (name.is_string() && name.text().bytes().starts_with('_')) {
    fail("the attribute `{}` of a namespace cannot start with an underscore", excerpt(name.text().bytes()));
  }
  attributes_->set(name, std::move(value));
}

std::optional<Value> Namespace::attribute(std::string_view name) {
  const Value* value = attributes_->find(name);
  return value ? std::optional(*value) : std::nullopt;
}

Text Namespace::repr() {
  const Recursion recursion;
  return untrusted("<Namespace ") + jinja::repr(Dict(*attributes_)) + untrusted(">");
}

}  // namespace wootz::jinja
