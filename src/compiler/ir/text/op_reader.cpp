#include "compiler/ir/text/op_reader.hpp"

#include "compiler/ir/attributes.hpp"
#include "compiler/ir/primitives/block_packing.hpp"
#include "compiler/ir/text/literal.hpp"

namespace wootz::ir::text {
namespace {

// Each operation, with its attributes at their defaults, and its name.
struct Vocabulary {
  std::vector<Op> ops;
  std::vector<std::string_view> names;
};

template <class... Primitive>
Vocabulary vocabulary_of(const std::variant<Primitive...>& /*any*/) {
  Vocabulary result;
  for (const ScalarOpInfo& scalar : scalar_ops()) result.ops.emplace_back(Pointwise{scalar.op});
  for (const Op& op : {Op(Primitive{})...}) {
    if (!std::holds_alternative<Pointwise>(op)) result.ops.push_back(op);
  }
  for (const Op& op : result.ops) result.names.push_back(name_of(op));
  return result;
}

// Has a reader for each type that an attribute may have. Literals and data come before the type that gives
// them their meaning, so they are held as tokens until finish().
class AttributeReader {
 public:
  AttributeReader(Scanner& in, SizeReader& sizes, DataPool& data) : in_(in), sizes_(sizes), data_(data) {}

  // `owner` reads like "view". `op` must stay where it is until finish().
  template <class T>
  void read_all(std::string_view owner, T& op) {
    std::vector<Keyword> keywords;
    for_each_attribute(op, [&]<class Value>(Attribute attribute, Value& value, const Value& /*default*/) {
      if (attribute.keyword.empty()) return read(value);
      keywords.push_back({attribute, [&] { read(value); }, std::is_same_v<Value, std::vector<IndexedAxis>>});
    });
    if (!keywords.empty()) read_keywords(owner, keywords);
  }

  void finish(const Type& type) const {
    for (const auto& complete : awaiting_type_) complete(type);
  }

 private:
  struct Keyword {
    Attribute attribute;
    std::function<void()> read_value;
    bool may_repeat = false;
    bool is_given = false;
  };

  struct Token {
    Place place;
    std::string_view text;
  };
  using Tokens = std::vector<Token>;

  // In any order, up to the colon or the end of the line.
  void read_keywords(std::string_view owner, std::vector<Keyword>& keywords) {
    std::vector<std::string_view> words;
    for (const Keyword& keyword : keywords) words.push_back(keyword.attribute.keyword);
    while (!in_.at(":") && !in_.at_line_end()) {
      const Place place = in_.here();
      Keyword& keyword = keywords[in_.choice(fmt::format("an attribute of {}", owner), words)];
      if (std::exchange(keyword.is_given, true) && !keyword.may_repeat)
        in_.fail_at(place, fmt::format("'{}' is given twice", keyword.attribute.keyword));
      keyword.read_value();
    }
    for (const Keyword& keyword : keywords) {
      if (!keyword.is_given && !keyword.attribute.is_optional)
        in_.fail_at(in_.here(), fmt::format("{} needs the attribute '{}'", owner, keyword.attribute.keyword));
    }
  }

  static void read(bool& flag) { flag = true; }
  void read(uint8_t& count) { count = static_cast<uint8_t>(in_.integer(0, UINT8_MAX)); }
  void read(int& count) { count = static_cast<int>(in_.integer(0, INT32_MAX)); }
  void read(int64_t& value) { value = in_.integer(); }
  void read(std::optional<int64_t>& count) { count = in_.integer(0); }
  void read(std::string& name) { name = in_.quoted("a string"); }
  void read(Size& size) { size = sizes_.size(); }
  void read(Sizes& sizes) { sizes = sizes_.sizes(); }
  void read(float& value) {
    value = static_cast<float>(scalar_of(DType::f32, bits(DType::f32, literal())).real);
  }

  void read(Scalar& value) {
    awaiting_type_.emplace_back([this, &value, token = literal()](const Type& type) {
      value = scalar_of(type.dtype, bits(type.dtype, token));
    });
  }

  void read(std::array<int64_t, 2>& pair) {
    in_.expect("[");
    read(pair[0]);
    in_.expect(",");
    read(pair[1]);
    in_.expect("]");
  }

  void read(ScalarOp& combiner) {
    constexpr ScalarOp ops[] = {ScalarOp::add, ScalarOp::mul, ScalarOp::min, ScalarOp::max};
    combiner = ops[in_.choice("a way to combine elements", {"add", "mul", "min", "max"})];
  }

  void read(BlockFormat::Code& code) {
    code = static_cast<BlockFormat::Code>(
        in_.choice("a kind of code", {std::begin(code_names), std::end(code_names)}));
  }

  void read(std::shared_ptr<const Graph>& body) {
    const Place place = in_.here();
    const auto found = data_.bodies.find(in_.integer(0));
    if (found == data_.bodies.end()) in_.fail_at(place, "there is no body of this number before this graph");
    if (!found->second) in_.fail_at(place, "another loop has this body; give each a copy of its own");
    body = std::exchange(found->second, nullptr);
  }

  void read(std::vector<IndexedAxis>& axes) {
    IndexedAxis& axis = axes.emplace_back();
    in_.expect("(");
    in_.expect("extent");
    axis.extent = sizes_.size();
    in_.expect(",");
    in_.expect("stride");
    axis.stride = sizes_.size();
    axis.wraps = in_.take(",");
    if (axis.wraps) in_.expect("wraps");
    in_.expect(")");
  }

  void read(Array& data) {
    const Place place = in_.here();
    const bool is_stored = in_.choice("'data' or 'hash'", {"data", "hash"}) == 1;
    const std::optional<Hash128> hash = is_stored ? std::optional(read_hash()) : std::nullopt;
    awaiting_type_.emplace_back([this, &data, place, hash,
                                 elements = is_stored ? Tokens() : read_elements()](const Type& type) {
      if (!is_static(type.shape)) in_.fail_at(place, "a tensor with data must have fixed sizes");
      data = {type.dtype, evaluate(type.shape, {}),
              hash ? in_.blame(place, [&] { return data_.stored(*hash); }) : bytes_of(elements, type, place)};
    });
  }

  Token literal() { return {in_.here(), in_.literal()}; }

  // Alone among lists, this one may run over several lines.
  Tokens read_elements() {
    Tokens elements;
    in_.expect("[");
    for (in_.skip_blank_lines(); !in_.take("]"); in_.skip_blank_lines()) {
      elements.push_back(literal());
      in_.skip_blank_lines();
      if (!in_.take(",") && !in_.at("]")) in_.fail_expecting("',' or ']'");
    }
    return elements;
  }

  Hash128 read_hash() {
    const Place place = in_.here();
    const std::string_view digits = in_.word("a hash");
    if (digits.size() != 32 || digits.find_first_not_of("0123456789abcdef") != digits.npos)
      in_.fail_at(place, "a hash is 32 hexadecimal digits, in lower case");
    const auto half = [&](size_t start) {
      return std::stoull(std::string(digits.substr(start, 16)), nullptr, 16);
    };
    return {half(0), half(16)};
  }

  Bits bits(DType dtype, const Token& token) const {
    return in_.blame(token.place, [&] { return read_literal(dtype, token.text); });
  }

  Bytes bytes_of(const Tokens& elements, const Type& type, Place place) const {
    const Size count = in_.blame(place, [&] { return product(type.shape); });
    if (count != std::ssize(elements))
      in_.fail_at(place,
                  fmt::format("{} has {} elements, but the data has {}", type, count, elements.size()));
    std::string bytes;
    for (const Token& token : elements) {
      const Bits element = bits(type.dtype, token);
      bytes.append(reinterpret_cast<const char*>(&element), byte_size(type.dtype));
    }
    return data_.written_out(bytes);
  }

  Scanner& in_;
  SizeReader& sizes_;
  DataPool& data_;
  std::vector<std::function<void(const Type&)>> awaiting_type_;
};

}  // namespace

Bytes DataPool::written_out(std::string_view bytes) {
  const Bytes copy = Bytes::copy_of(bytes);
  return written_out_.try_emplace(copy.text(), copy).first->second;
}

Node read_operation(Scanner& in, SizeReader& sizes, DataPool& data,
                    const std::function<NodeId()>& read_operand) {
  static const Vocabulary vocabulary = vocabulary_of(Op());
  Node node{.op = vocabulary.ops[in.choice("an operation", vocabulary.names)]};
  for (bool more = in.at("%"); more; more = in.take(",")) node.operands.push_back(read_operand());
  if (in.at("%")) in.fail_expecting("','");
  AttributeReader attributes(in, sizes, data);
  std::visit([&](auto& op) { attributes.read_all(name_of(node.op), op); }, node.op);
  in.expect(":");
  node.type = sizes.type();
  attributes.finish(node.type);
  return node;
}

Region read_region(Scanner& in, SizeReader& sizes, DataPool& data) {
  Region region;
  AttributeReader(in, sizes, data).read_all("a region", region);
  return region;
}

}  // namespace wootz::ir::text
