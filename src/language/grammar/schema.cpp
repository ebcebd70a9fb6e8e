#include "language/grammar/schema.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "base/error.hpp"
#include "language/grammar/limits.hpp"
#include "language/grammar/steps.hpp"

namespace wootz::language {
namespace {

using jinja::Value;

constexpr size_t most_properties_in_any_order = 5;

const Value* keyword_of(const Value* schema, std::string_view name) {
  return schema->is_dict() ? schema->dict().find(name) : nullptr;
}

void require_depth(int depth) {
  require(depth <= limits::grammar_nesting, "the schema nests deeper than the limit of {} levels",
          limits::grammar_nesting);
}

struct Property {
  Node member;
  bool is_required;
};

// One or more of the properties, in their order. Built from the last, for each number of members before it.
Node members_in_order(Grammar& grammar, const std::vector<Property>& properties, Count count, Node comma) {
  const int64_t total = std::ssize(properties);
  const int64_t most_counted = count.least <= 1 && count.most >= total ? 1 : total;
  // `next` starts with a member, and `rest` is what may follow one.
  std::vector<Node> next(most_counted + 1, Grammar::never), rest = next;
  for (int64_t before = 1; before <= most_counted; ++before)
    if (count.admits(before)) rest[before] = Grammar::empty;
  bool may_end = true;
  for (int64_t i = total - 1; i >= 0; --i) {
    const auto [member, is_required] = properties[i];
    may_end &= !is_required;
    for (int64_t before = 0; before <= std::min(i, most_counted); ++before) {
      take_step();
      const Node with = grammar.sequence({member, rest[std::min(before + 1, most_counted)]});
      next[before] = is_required ? with : grammar.choice({with, next[before]});
      if (before == 0) continue;
      if (!is_required) next[before] = grammar.rule(next[before]);
      const Node more = grammar.sequence({comma, next[before]});
      rest[before] = grammar.rule(may_end && count.admits(before) ? grammar.optional(more) : more);
    }
    next[0] = grammar.rule(next[0]);
  }
  return next[0];
}

// The same in any order, with a rule for each set of members that has been written.
Node members_in_any_order(Grammar& grammar, const std::vector<Property>& properties, Count count,
                          Node comma) {
  std::vector<Node> rest(size_t{1} << properties.size());
  for (size_t written = rest.size(); written-- > 0;) {
    std::vector<Node> next;
    bool may_end = written != 0 && count.admits(std::popcount(written));
    for (size_t i = 0; i < properties.size(); ++i) {
      if ((written >> i & 1) != 0) continue;
      next.push_back(grammar.sequence({properties[i].member, rest[written | size_t{1} << i]}));
      may_end &= !properties[i].is_required;
    }
    const Node more = grammar.sequence({written != 0 ? comma : Grammar::empty, grammar.choice(next)});
    rest[written] = grammar.rule(may_end ? grammar.optional(more) : more);
  }
  return rest[0];
}

class SchemaWriter {
 public:
  SchemaWriter(Notation& notation, const Value& document, const SchemaOptions& options)
      : notation_(notation), grammar_(notation.grammar()), document_(document), options_(options) {}

  Node write_all() {
    return value({.schemas = with({}, &document_),
                  .syntax = options_.syntax,
                  .types = options_.is_arguments ? json_type::object : json_type::any});
  }

 private:
  // All that decides the grammar of one value.
  struct Demand {
    Schemas schemas = {};
    Schemas chosen = {};  // The lists of anyOf and oneOf from which `schemas` already has a branch.
    Syntax syntax = Syntax::json;
    Types types = json_type::any;
    // Only to learn whether two branches of a oneOf overlap, so it may admit too much, but never too little.
    bool is_trial = false;
    std::vector<std::string_view> discriminators = {};  // Properties that an object must have.

    auto operator<=>(const Demand&) const = default;
  };

  Schemas with(Schemas schemas, const Value* more) const {
    if (more != nullptr) gather_schemas(document_, *more, schemas);
    return schemas;
  }

  Node inner_value(const Demand& outer, Schemas schemas) {
    return value({.schemas = std::move(schemas), .syntax = inner(outer.syntax), .is_trial = outer.is_trial});
  }

  bool is_lenient(const Demand& demand) const { return options_.is_lenient || demand.is_trial; }

  void cannot_enforce(const Demand& demand, std::string_view what) const {
    require(is_lenient(demand),
            "the schema has {}, which cannot be enforced; leave it out, and check the reply yourself", what);
  }

  Node value(const Demand& demand) {
    take_step(1 + std::ssize(demand.schemas));
    if (const auto known = known_.find(demand); known != known_.end()) return known->second;
    require_depth(++depth_);
    const Node rule = known_[demand] = grammar_.declare();
    const Node body = alternatives(demand);
    grammar_.define(rule, body);
    --depth_;
    return known_[demand] = body == Grammar::never ? body : rule;
  }

  Node alternatives(const Demand& demand) {
    Keywords keywords(demand.schemas);
    keywords.required.insert(keywords.required.end(), demand.discriminators.begin(),
                             demand.discriminators.end());
    Types types = keywords.types & demand.types;
    if (types == 0 || (keywords.values && keywords.values->empty())) return Grammar::never;
    for (const Value* schema : demand.schemas) {
      for (const std::string_view name : {"anyOf", "oneOf"}) {
        const Value* list = keyword_of(schema, name);
        if (list != nullptr && std::ranges::count(demand.chosen, list) == 0)
          return branches(with_discriminator(demand, schema), *list, name == "oneOf");
      }
    }
    // Without a type, keywords about strings surely mean a string.
    if (types == json_type::any && keywords.mentioned != 0 && !keywords.values && !demand.is_trial)
      types = keywords.mentioned;
    for (const auto& [what, about] : keywords.unsupported)
      if ((about & types) != 0) cannot_enforce(demand, what);
    if (keywords.values) return listed_values(demand, keywords, types);

    std::vector<Node> ways;
    const auto has = [&](Types type) { return (types & type) != 0; };
    if (has(json_type::null)) ways.push_back(notation_.constant(Value(), demand.syntax));
    if (has(json_type::boolean))
      for (const bool truth : {false, true})
        ways.push_back(notation_.constant(Value::boolean(truth), demand.syntax));
    if (has(json_type::number))
      ways.push_back(notation_.number(number(keywords.numbers, has(json_type::fraction)), demand.syntax));
    if (has(json_type::string)) ways.push_back(string(demand, keywords));
    if (has(json_type::array)) ways.push_back(array(demand, keywords.items));
    if (has(json_type::object)) ways.push_back(object(demand, keywords));
    return grammar_.choice(ways);
  }

  // OpenAPI and Pydantic need the property that tells the branches apart, even where it has a default.
  static Demand with_discriminator(Demand demand, const Value* schema) {
    const Value* discriminator = keyword_of(schema, "discriminator");
    const Value* name = discriminator != nullptr ? keyword_of(discriminator, "propertyName") : nullptr;
    if (name != nullptr && name->is_string()) demand.discriminators.push_back(name->text().bytes());
    return demand;
  }

  Node branches(Demand demand, const Value& list, bool is_exclusive) {
    demand.chosen.push_back(&list);
    std::vector<Node> ways;
    for (const Value& branch : list.items()) {
      Demand one = demand;
      one.schemas = with(demand.schemas, &branch);
      ways.push_back(value(one));
      if (!is_exclusive || is_lenient(demand)) continue;
      for (const Value* earlier = list.items().begin(); earlier != &branch; ++earlier) {
        Demand both = one;
        both.schemas = with(one.schemas, earlier);
        both.is_trial = true;
        if (const Node overlap = alternatives(both); overlap != Grammar::never)
          grammar_.expect_satisfiable(
              overlap, false,
              "the schema has a 'oneOf' in which two branches may admit the same value; use 'anyOf'");
      }
    }
    return grammar_.choice(ways);
  }

  Node listed_values(const Demand& demand, const Keywords& keywords, Types types) {
    std::vector<Node> ways;
    for (const auto& [json, value] : *keywords.values) {
      const Types type = type_of(value);
      if ((type & types) == 0 || !keywords.admits(value)) continue;
      if ((type & keywords.mentioned & (json_type::array | json_type::object)) != 0 ||
          (type == json_type::string && !keywords.patterns.empty()))
        cannot_enforce(demand, "'enum' or 'const' beside a pattern, a format, items or properties");
      ways.push_back(notation_.constant(value, demand.syntax));
    }
    return grammar_.choice(ways);
  }

  Node number(NumberRange range, bool has_fractions) {
    if (!has_fractions) range.require_multiple(Decimal("1"));
    if (range.low || range.high) return add_numbers(grammar_, range);
    if (!unbounded_numbers_.contains(range.step))
      unbounded_numbers_[range.step] = grammar_.rule(add_numbers(grammar_, range));
    return unbounded_numbers_[range.step];
  }

  Node string(const Demand& demand, const Keywords& keywords) {
    if (!keywords.patterns.empty()) {
      try {
        return notation_.string_matching(keywords.patterns, {keywords.pattern_name, true, keywords.length},
                                         demand.syntax, !is_lenient(demand));
      } catch (const Error&) {
        if (!is_lenient(demand)) throw;
      }
    }
    return notation_.any_string(keywords.length, demand.syntax, !is_lenient(demand));
  }

  Node array(const Demand& demand, Count count) {
    // Before draft 2020-12, a list in `items` was the prefix, and `additionalItems` the rest.
    const auto prefix_and_rest = [](const Value* schema) {
      const Value* items = keyword_of(schema, "items");
      return items != nullptr && items->is_list() ? std::pair(items, keyword_of(schema, "additionalItems"))
                                                  : std::pair(keyword_of(schema, "prefixItems"), items);
    };
    const auto item = [&](int64_t index) {
      Schemas schemas;
      for (const Value* schema : demand.schemas) {
        const auto [prefix, rest] = prefix_and_rest(schema);
        schemas =
            with(schemas,
                 prefix != nullptr && index < std::ssize(prefix->items()) ? &prefix->items()[index] : rest);
      }
      return inner_value(demand, schemas);
    };
    int64_t distinct = 1;
    for (const Value* schema : demand.schemas)
      if (const Value* prefix = prefix_and_rest(schema).first)
        distinct = std::max(distinct, std::ssize(prefix->items()));

    const Node comma = notation_.comma(demand.syntax);
    const auto after = [&](int64_t items) {
      return items == unbounded ? items : std::max<int64_t>(items - distinct, 0);
    };
    Node rest = count.least > count.most ? Grammar::never
                                         : grammar_.repeat(grammar_.sequence({comma, item(distinct)}),
                                                           {after(count.least), after(count.most)});
    for (int64_t i = distinct - 1; i >= 0; --i) {
      const Node more = i < count.most ? grammar_.sequence({i > 0 ? comma : Grammar::empty, item(i), rest})
                                       : Grammar::never;
      rest = grammar_.rule(i > 0 && count.admits(i) ? grammar_.optional(more) : more);
    }
    return notation_.array(rest, count.admits(0), demand.syntax);
  }

  // Null asks for a property that no schema names.
  Node property_value(const Demand& demand, const std::string_view* name) {
    Schemas schemas;
    for (const Value* schema : demand.schemas) {
      const Value* properties = keyword_of(schema, "properties");
      const Value* own = properties != nullptr && name != nullptr ? properties->dict().find(*name) : nullptr;
      const bool has_patterns = keyword_of(schema, "patternProperties") != nullptr;
      schemas =
          with(schemas, own != nullptr || has_patterns ? own : keyword_of(schema, "additionalProperties"));
    }
    return inner_value(demand, schemas);
  }

  Node object(const Demand& demand, const Keywords& keywords) {
    std::vector<std::string_view> names;
    std::set<std::string_view> seen;
    Schemas of_keys;
    bool names_any = false;
    for (const Value* schema : demand.schemas) {
      of_keys = with(of_keys, keyword_of(schema, "propertyNames"));
      const Value* properties = keyword_of(schema, "properties");
      if (properties == nullptr) continue;
      // With none, a tool has no arguments, unless its schema says what others are.
      names_any |= !properties->dict().empty() || (depth_ == 1 && options_.is_arguments &&
                                                   keyword_of(schema, "additionalProperties") == nullptr);
      for (const auto& [name, _] : properties->dict())
        if (seen.insert(name.text().bytes()).second) names.push_back(name.text().bytes());
    }
    for (const std::string_view name : keywords.required)
      if (seen.insert(name).second) names.push_back(name);
    take_step(std::ssize(names) * std::ssize(demand.schemas));
    if (!names_any && names.empty()) return map(demand, of_keys, keywords.properties);

    Count count = keywords.properties;
    if (!of_keys.empty()) cannot_enforce(demand, "'propertyNames' beside named properties");
    // In a trial, properties that no schema names may make up the number.
    if (count.least > std::ssize(names) || demand.is_trial) {
      cannot_enforce(demand, "a 'minProperties' above the number of named properties");
      count.least = 0;
    }
    // Gemma's template sorts them so, and the model has learned that.
    if (demand.syntax == Syntax::gemma)
      std::ranges::sort(names, {}, [](std::string_view name) {
        std::string lower(name);
        for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
        return std::pair(lower, name);
      });
    const std::set<std::string_view> required(keywords.required.begin(), keywords.required.end());
    std::vector<Property> properties;
    for (const std::string_view name : names) {
      const bool is_required = required.contains(name);
      if (demand.is_trial && !is_required) continue;
      const Node value = property_value(demand, &name);
      if (value == Grammar::never && is_required) return value;
      properties.push_back(
          {grammar_.rule(notation_.member(notation_.key(name, demand.syntax), value, demand.syntax)),
           is_required});
    }
    const bool is_any_order = options_.is_arguments && properties.size() <= most_properties_in_any_order;
    const Node members = (is_any_order ? members_in_any_order : members_in_order)(
        grammar_, properties, count, notation_.comma(demand.syntax));
    return notation_.object(members, required.empty() && count.admits(0), demand.syntax);
  }

  // An object whose keys are the model's to choose.
  Node map(const Demand& demand, const Schemas& of_keys, Count count) {
    const Syntax syntax = demand.syntax;
    if (count.least > 1) cannot_enforce(demand, "a 'minProperties' above 1 without named properties");
    if (!of_keys.empty() && syntax == Syntax::xml)
      cannot_enforce(demand, "'propertyNames' for a tool's arguments");
    const Node key = of_keys.empty() || syntax == Syntax::xml
                         ? notation_.any_key(syntax)
                         : value({of_keys, {}, inner(syntax), json_type::string, demand.is_trial});
    const Node member = grammar_.rule(notation_.member(key, property_value(demand, nullptr), syntax));
    const Node others = grammar_.repeat(grammar_.sequence({notation_.comma(syntax), member}),
                                        {0, count.most == unbounded ? unbounded : count.most - 1});
    return notation_.object(grammar_.sequence({member, others}), count.admits(0), syntax);
  }

  Notation& notation_;
  Grammar& grammar_;
  const Value& document_;
  SchemaOptions options_;
  std::map<Demand, Node> known_;
  std::map<std::optional<NumberRange::Step>, Node> unbounded_numbers_;
  int depth_ = 0;
};

// An example of the reply, or a wrapper such as OpenAI's, would be taken for a schema that admits anything.
void require_keywords(const Value& document) {
  if (!document.is_dict()) return;
  const Keywords keywords({&document});
  if (keywords.mentioned != 0 || keywords.values || !keywords.unsupported.empty()) return;
  for (const std::string_view name : {"$ref", "allOf", "anyOf", "oneOf", "type"})
    if (keyword_of(&document, name) != nullptr) return;
  for (const auto& [key, _] : document.dict()) {
    const std::string_view name = key.text().bytes();
    require(
        name.starts_with('$') || name == "title" || name == "description",
        "the schema has '{}', but no keyword of JSON Schema such as 'type' or 'properties'; give the schema "
        "itself, and not an example or a wrapper",
        escaped(name.substr(0, 60)));
  }
}

Types possible_types(const Value& document, const Value& schema, int depth) {
  require_depth(depth);
  Schemas schemas;
  gather_schemas(document, schema, schemas);
  const Keywords keywords(schemas);
  Types types = keywords.types;
  if (keywords.values) {
    Types listed = 0;
    for (const auto& [json, value] : *keywords.values) listed |= type_of(value);
    types &= listed;
  }
  for (const Value* part : schemas) {
    for (const std::string_view name : {"anyOf", "oneOf"}) {
      const Value* list = keyword_of(part, name);
      if (list == nullptr) continue;
      Types in_branches = 0;
      for (const Value& branch : list->items()) in_branches |= possible_types(document, branch, depth + 1);
      types &= in_branches;
    }
  }
  return types == json_type::any && keywords.mentioned != 0 ? keywords.mentioned : types;
}

}  // namespace

Node add_schema(Notation& notation, const Value& schema, const SchemaOptions& options) {
  if (!options.is_arguments) require_keywords(schema);
  return SchemaWriter(notation, schema, options).write_all();
}

PropertyTypes property_types(const Value& schema) {
  Schemas schemas;
  gather_schemas(schema, schema, schemas);
  PropertyTypes types;
  Types others = 0;
  for (size_t i = 0; i < schemas.size(); ++i) {
    const Value* part = schemas[i];
    for (const std::string_view name : {"anyOf", "oneOf"})
      if (const Value* list = keyword_of(part, name); list != nullptr && list->is_list())
        for (const Value& branch : list->items()) gather_schemas(schema, branch, schemas);
    if (const Value* properties = keyword_of(part, "properties");
        properties != nullptr && properties->is_dict())
      for (const auto& [name, property] : properties->dict())
        types.named[std::string(name.text().bytes())] |= possible_types(schema, property, 0);
    if (const Value* more = keyword_of(part, "additionalProperties"))
      others |= possible_types(schema, *more, 0);
  }
  if (others != 0) types.others = others;
  return types;
}

}  // namespace wootz::language
