#include <algorithm>

#include "base/error.hpp"
#include "language/chat/jinja/access.hpp"
#include "language/chat/jinja/arithmetic.hpp"
#include "language/chat/jinja/comparison.hpp"
#include "language/chat/jinja/filters.hpp"
#include "language/chat/jinja/printing.hpp"
#include "language/chat/jinja/strings.hpp"

namespace wootz::jinja {
namespace {

// What a filter's `attribute` reads of each item, such as "function.name" or "calls.0".
class Path {
 public:
  explicit Path(const Value& attribute, Value otherwise = {}) : otherwise_(std::move(otherwise)) {
    if (attribute.is_string()) {
      for (const Value& part : split(attribute.text(), trusted("."))) {
        const std::string_view name = part.text().bytes();
        const bool is_index = !name.empty() && name.find_first_not_of("0123456789") == not_found;
        keys_.push_back(is_index ? Value::integer(*parse_integer(name, 10)) : part);
      }
    } else if (!attribute.is_none()) {
      keys_.push_back(attribute);
    }
  }
  explicit Path(Argument attribute) : Path(attribute.value_or({})) {}

  Value operator()(Value item) const {
    spend();
    for (const Value& key : keys_) {
      item = get_item(item, key);
      if (item.is_undefined() && !otherwise_.is_none()) item = otherwise_;
    }
    return item;
  }

 private:
  List keys_;
  Value otherwise_;
};

Value sort_key(const Value& value, bool case_sensitive) {
  return value.is_string() && !case_sensitive ? change_case(value.text(), Case::lower) : value;
}

using Start = Iterator (*)(const Value& value, const Arguments& arguments);

// Like a generator function of Python's, the filter does nothing, and so cannot fail, until it is read.
template <Start start>
Value lazy(const Value& value, const Arguments& arguments) {
  return make_generator(std::max(value.nesting(), arguments.nesting()),
                        [value, arguments, next = Iterator()]() mutable {
                          if (!next) next = start(value, arguments);
                          return next();
                        });
}

Iterator no_items() { return iterate(List()); }

Arguments without_first(const Arguments& arguments, size_t count) {
  return {arguments.callee, arguments.positional.part(count, arguments.positional.size()),
          arguments.keywords};
}

Iterator map(const Value& value, const Arguments& arguments) {
  if (!is_true(value)) return no_items();
  if (arguments.positional.empty()) {
    const auto [attribute, otherwise] = arguments.bind({"attribute", "default?"});
    return [next = iterate(value), path = Path(*attribute, otherwise.value_or({}))] {
      const std::optional<Value> item = next();
      return item ? path(*item) : item;
    };
  }
  return
      [next = iterate(value), name = arguments.positional[0], rest = without_first(arguments, 1)]() mutable {
        const std::optional<Value> item = next();
        return item ? filter_named(name.text().bytes())(*item, rest) : item;
      };
}

Iterator filtered(const Value& value, const Path& path, const Arguments& arguments, bool keep) {
  const bool has_test = !arguments.positional.empty();
  const std::optional<Value> name = has_test ? std::optional(arguments.positional[0]) : std::nullopt;
  return [next = iterate(value), path, name, rest = without_first(arguments, has_test), keep]() mutable {
    while (true) {
      std::optional<Value> item = next();
      if (!item) return item;
      const Value tested = path(*item);
      if (is_true(name ? test_named(name->text().bytes())(tested, rest) : tested) == keep) return item;
    }
  };
}

template <bool keep>
Iterator select(const Value& value, const Arguments& arguments) {
  return is_true(value) ? filtered(value, Path(Value()), arguments, keep) : no_items();
}

template <bool keep>
Iterator select_by_attribute(const Value& value, const Arguments& arguments) {
  if (!is_true(value)) return no_items();
  require(!arguments.positional.empty(), "`{}` needs the name of an attribute", arguments.callee);
  return filtered(value, Path(arguments.positional[0]), without_first(arguments, 1), keep);
}

Iterator items(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  if (value.is_undefined()) return no_items();
  require(value.is_dict(), "`items` takes a dict, but got {}", value.type_name());
  return DictView(value, DictView::Part::items).iterate();
}

Iterator unique(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, attribute] = arguments.bind({"case_sensitive?", "attribute?"});
  return [next = iterate(value), path = Path(attribute), exact = case_sensitive.is_true(),
          seen = Dict()]() mutable {
    while (true) {
      std::optional<Value> item = next();
      if (!item) return item;
      const size_t before = seen.size();
      seen.set(sort_key(path(*item), exact), {});
      if (seen.size() > before) return item;
    }
  };
}

Iterator batch(const Value& value, const Arguments& arguments) {
  const auto [count, filler] = arguments.bind({"linecount", "fill_with?"});
  require(count->as_integer() > 0, "`batch` is supported only for a positive count");
  return [next = iterate(value), size = static_cast<size_t>(count->as_integer()),
          fill = filler.value_or({})]() -> std::optional<Value> {
    List row;
    for (std::optional<Value> item; row.size() < size && (item = next());) row.push_back(*item);
    if (row.empty()) return {};
    while (!fill.is_none() && row.size() < size) row.push_back(fill);
    return row;
  };
}

Value generator_of(const Value& list) { return make_generator(list.nesting(), iterate(list)); }

Value slices(const Value& value, const Arguments& arguments) {
  const auto [slices, filler] = arguments.bind({"slices", "fill_with?"});
  require(slices->as_integer() > 0, "`slice` is supported only for a positive count");
  const List all = to_list(value);
  const size_t count = slices->as_integer();
  List columns;
  for (size_t i = 0, begin = 0; i < count; ++i) {
    const bool is_longer = i < all.size() % count;
    List column = all.part(begin, begin + all.size() / count + is_longer);
    begin += column.size();
    if (filler.is_set() && !is_longer) column.push_back(*filler);
    columns.push_back(column);
  }
  return generator_of(columns);
}

Value list(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return to_list(value);
}

Value length_filter(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return Value::integer(static_cast<int64_t>(length(value)));
}

Value first(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  const std::optional<Value> item = iterate(value)();
  return item ? *item : Value::undefined_because("an empty sequence has no first item");
}

Value last(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  if (length(value) == 0) return Value::undefined_because("an empty sequence has no last item");
  return get_item(value.is_string() ? value : to_list(value), Value::integer(-1));
}

Value reverse(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  Value backwards = get_slice(value.is_string() ? value : to_list(value), {}, {}, Value::integer(-1));
  // Jinja makes a list only of what Python cannot read backwards.
  return value.is_string() || !find_length(value) ? backwards : generator_of(backwards);
}

Value join(const Value& value, const Arguments& arguments) {
  const auto [between, attribute] = arguments.bind({"d?", "attribute?"});
  const Text separator = str(between.value_or(Text()));
  const Path path(attribute);
  const List all = to_list(value);
  Text out;
  for (const Value& item : all) {
    if (&item != all.begin()) out += separator;
    out += str(path(item));
  }
  return out;
}

Value sum(const Value& value, const Arguments& arguments) {
  const auto [attribute, start] = arguments.bind({"attribute?", "start?"});
  const Path path(attribute);
  Value total = start.value_or(Value::integer(0));
  require(!total.is_string(), "`sum` does not add strings; use `join`");
  for (const Value& item : to_list(value)) total = apply(Operator::add, total, path(item));
  return total;
}

template <Comparison better>
Value extreme(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, attribute] = arguments.bind({"case_sensitive?", "attribute?"});
  const Path path(attribute);
  Value best = Value::undefined_because("an empty sequence has no least or greatest item");
  std::optional<Value> best_key;
  for (const Value& item : to_list(value)) {
    Value key = sort_key(path(item), case_sensitive.is_true());
    if (best_key && !compare(better, key, *best_key)) continue;
    best = item;
    best_key = std::move(key);
  }
  return best;
}

Value sort(const Value& value, const Arguments& arguments) {
  const auto [backwards, case_sensitive, attribute] =
      arguments.bind({"reverse?", "case_sensitive?", "attribute?"});
  const List names = attribute && attribute->is_string() ? split(attribute->text(), trusted(","))
                                                         : List{attribute.value_or({})};
  const List all = to_list(value);
  List keys;
  for (const Value& item : all) {
    List key;
    for (const Value& name : names) key.push_back(sort_key(Path(name)(item), case_sensitive.is_true()));
    keys.push_back(key);
  }
  return sorted(all, keys, backwards.integer_or(0) != 0);
}

Value sort_dict(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, by, backwards] = arguments.bind({"case_sensitive?", "by?", "reverse?"});
  const std::string_view part = by ? by->text().bytes() : "key";
  require(part == "key" || part == "value", "`dictsort` sorts by key or by value");
  List pairs;
  List keys;
  for (const auto& [key, item] : value.dict()) {
    pairs.push_back(Value::tuple({key, item}));
    keys.push_back(sort_key(part == "key" ? key : item, case_sensitive.is_true()));
  }
  return sorted(pairs, keys, backwards.integer_or(0) != 0);
}

Value group_by(const Value& value, const Arguments& arguments) {
  const auto [attribute, otherwise, case_sensitive] =
      arguments.bind({"attribute", "default?", "case_sensitive?"});
  const Path path(*attribute, otherwise.value_or({}));
  const List unsorted = to_list(value);
  List keys;
  for (const Value& item : unsorted) keys.push_back(sort_key(path(item), case_sensitive.is_true()));
  const List all = sorted(unsorted, keys);
  keys = sorted(keys, keys);
  List groups;
  for (size_t begin = 0, end = 1; begin < all.size(); begin = end++) {
    while (end < all.size() && equal(keys[begin], keys[end])) ++end;
    groups.push_back(Value::group(path(all[begin]), all.part(begin, end)));
  }
  return groups;
}

constexpr Builtin filters[] = {
    {"batch", lazy<batch>},
    {"count", length_filter},
    {"dictsort", sort_dict},
    {"first", first},
    {"groupby", group_by},
    {"items", lazy<items>},
    {"join", join},
    {"last", last},
    {"length", length_filter},
    {"list", list},
    {"map", lazy<map>},
    {"max", extreme<Comparison::greater>},
    {"min", extreme<Comparison::less>},
    {"random", nullptr},
    {"reject", lazy<select<false>>},
    {"rejectattr", lazy<select_by_attribute<false>>},
    {"reverse", reverse},
    {"select", lazy<select<true>>},
    {"selectattr", lazy<select_by_attribute<true>>},
    {"slice", slices},
    {"sort", sort},
    {"sum", sum},
    {"unique", lazy<unique>},
};

}  // namespace

std::span<const Builtin> sequence_filters() { return filters; }

}  // namespace wootz::jinja
