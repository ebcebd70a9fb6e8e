#include "language/chat/jinja/value.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "language/chat/jinja/comparison.hpp"
#include "language/chat/jinja/limits.hpp"
#include "language/chat/jinja/object.hpp"

namespace wootz::jinja {

// It never moves. Items nest less deeply than `nesting`, so none can hold the buffer itself.
struct List::Buffer {
  Buffer(size_t capacity, int nesting)
      : allocation(sizeof(Buffer) + capacity * sizeof(Value)), nesting(nesting) {
    items.reserve(capacity);
  }

  Allocation allocation;
  int nesting;
  std::vector<Value> items;
};

List::List(std::initializer_list<Value> items) {
  for (const Value& item : items) push_back(item);
}

const Value* List::begin() const { return buffer_ ? buffer_->items.data() + begin_ : nullptr; }
const Value* List::end() const { return begin() + size_; }
const Value& List::operator[](size_t index) const { return buffer_->items[begin_ + index]; }
int List::nesting() const { return buffer_ ? buffer_->nesting : 1; }

List List::part(size_t begin, size_t end) const {
  invariant(begin <= end && end <= size_, "a part lies within its list");
  if (begin == end) return {};
  List result = *this;
  result.begin_ += begin;
  result.size_ = end - begin;
  return result;
}

void List::push_back(Value item) {
  spend();
  const int needed = std::max(nesting(), item.nesting() + 1);
  const bool sole_owner = buffer_.use_count() == 1;
  if (sole_owner) buffer_->nesting = needed;
  const bool in_place = buffer_ && (sole_owner || buffer_->allocation.is_local()) &&
                        needed == buffer_->nesting && begin_ + size_ == buffer_->items.size() &&
                        buffer_->items.size() < buffer_->items.capacity();
  if (!in_place) {
    spend(2 + size_);
    auto larger = std::make_shared<Buffer>(size_t{size_} + size_ / 2 + 2, needed);
    larger->items.assign(begin(), end());
    buffer_ = std::move(larger);
    begin_ = 0;
  }
  buffer_->items.push_back(std::move(item));
  ++size_;
}

Value::Value(Kind kind, Data data, bool special) : data_(std::move(data)), kind_(kind), special_(special) {
  // Comparing, printing and destroying a value all recurse.
  if (kind >= Kind::list && nesting() > limits::template_value_nesting) {
    fail("values nest deeper than the limit of {} levels", limits::template_value_nesting);
  }
}

Value::Value(Text text) : Value(Kind::string, std::move(text)) {}
Value::Value(List items) : Value(Kind::list, std::move(items)) {}
Value::Value(Dict dict) : Value(Kind::dict, std::make_shared<const Dict>(std::move(dict))) {}
Value::Value(std::shared_ptr<Object> object) : Value(Kind::object, std::move(object)) {}
Value Value::boolean(bool value) { return {Kind::boolean, int64_t{value}}; }
Value Value::floating(double value) { return {Kind::floating, value}; }
Value Value::tuple(List items) { return {Kind::tuple, std::move(items)}; }
Value Value::group(Value grouper, List items) {
  return {Kind::tuple, List{std::move(grouper), std::move(items)}, true};
}
Value Value::markup(Text text) { return {Kind::string, std::move(text), true}; }
Value Value::undefined(Text name) { return {Kind::undefined, std::move(name)}; }
Value Value::undefined_because(std::string_view reason) { return {Kind::undefined, untrusted(reason), true}; }

Value Value::integer(int64_t value, Origin origin) {
  Value result(Kind::integer, value);
  result.origin_ = origin;
  return result;
}

int64_t Value::as_integer() const {
  if (!is_integral()) fail_as("an int");
  return std::get<int64_t>(data_);
}

double Value::as_double() const {
  if (!is_number()) fail_as("a number");
  return is_integral() ? static_cast<double>(as_integer()) : std::get<double>(data_);
}

const Text& Value::text() const {
  if (!is_string()) fail_as("a string");
  return std::get<Text>(data_);
}

const List& Value::items() const {
  if (!is_list_or_tuple()) fail_as("a list");
  return std::get<List>(data_);
}

const Dict& Value::dict() const {
  if (!is_dict()) fail_as("a dict");
  return *std::get<std::shared_ptr<const Dict>>(data_);
}

Object* Value::object() const {
  return kind_ == Kind::object ? std::get<std::shared_ptr<Object>>(data_).get() : nullptr;
}

std::string_view Value::type_name() const {
  switch (kind_) {
    case Kind::undefined: return "Undefined";
    case Kind::none: return "None";
    case Kind::boolean: return "bool";
    case Kind::integer: return "int";
    case Kind::floating: return "float";
    case Kind::string: return "str";
    case Kind::list: return "list";
    case Kind::tuple: return "tuple";
    case Kind::dict: return "dict";
    case Kind::object: return object()->type_name();
  }
  unreachable();
}

int Value::nesting() const {
  if (kind_ < Kind::list) return 0;
  if (is_list_or_tuple()) return items().nesting();
  return is_dict() ? dict().nesting() : object()->nesting();
}

void Value::require_defined() const {
  if (!is_undefined()) return;
  const std::string about = escaped(std::get<Text>(data_).bytes().substr(0, 200));
  if (special_) fail("{}", about);
  fail("`{}` is undefined", about);
}

void Value::fail_as(std::string_view wanted) const {
  require_defined();
  fail("expected {}, but got {}", wanted, type_name());
}

namespace {

// Up to here, comparing keys is quicker than hashing.
constexpr size_t few_entries = 8;

bool is_text(const Value& value, std::string_view text) {
  if (!value.is_string() || value.text().size() != text.size()) return false;
  spend_on_bytes(text.size());
  return value.text().bytes() == text;
}

}  // namespace

Dict::Dict(const Dict& other) {
  for (const auto& [key, value] : other) set(key, value);
}

const Value* Dict::find(std::string_view key) const {
  if (positions_.empty()) {
    for (const Entry& entry : entries_) {
      if (is_text(entry.first, key)) return &entry.second;
    }
    return nullptr;
  }
  for (auto [at, end] = positions_.equal_range(hash(key)); at != end; ++at) {
    spend();
    if (is_text(entries_[at->second].first, key)) return &entries_[at->second].second;
  }
  return nullptr;
}

const Value* Dict::find(const Value& key) const {
  if (key.is_string()) return find(key.text().bytes());
  const size_t key_hash = hash(key);  // Also refuses what cannot be a key.
  if (positions_.empty()) {
    for (const Entry& entry : entries_) {
      if (equal(entry.first, key)) return &entry.second;
    }
    return nullptr;
  }
  for (auto [at, end] = positions_.equal_range(key_hash); at != end; ++at) {
    if (equal(entries_[at->second].first, key)) return &entries_[at->second].second;
  }
  return nullptr;
}

void Dict::set(Value key, Value value) {
  spend(4);
  nesting_ = std::max({nesting_, key.nesting() + 1, value.nesting() + 1});
  if (const Value* old = find(key)) {
    *const_cast<Value*>(old) = std::move(value);
    return;
  }
  allocation_.add(3 * sizeof(Entry));  // With room to grow, and its place in the index.
  entries_.emplace_back(std::move(key), std::move(value));
  if (size() <= few_entries) return;
  for (size_t i = positions_.size(); i < size(); ++i) positions_.emplace(hash(entries_[i].first), i);
}

}  // namespace wootz::jinja
