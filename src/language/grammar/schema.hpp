#pragma once

#include "language/grammar/keywords.hpp"
#include "language/grammar/notation.hpp"

namespace wootz::language {

struct SchemaOptions {
  Syntax syntax = Syntax::json;
  // Those of a tool are an object, in which a few properties may come in any order.
  bool is_arguments = false;
  // Leaves out a keyword that cannot be enforced, instead of throwing Error.
  bool is_lenient = false;
};

// Every text of the node is a value that the schema admits. The reverse does not hold: an object has only the
// properties that its schema names, if that names any, and has them in order.
//
// XGrammar's own converter is not used, since it passes over many keywords in silence, such as all that stand
// beside $ref or anyOf, and lets a string with a pattern or a length hold what JSON forbids.
Node add_schema(Notation& notation, const jinja::Value& schema, const SchemaOptions& options = {});

// The types that each property of an object may have.
struct PropertyTypes {
  std::map<std::string, Types, std::less<>> named = {};
  Types others = json_type::any;
};

PropertyTypes property_types(const jinja::Value& schema);

}  // namespace wootz::language
