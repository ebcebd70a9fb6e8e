#include "compiler/ir/text/op_reader.hpp"

#include "base/overloaded.hpp"
#include "compiler/ir/block_packing.hpp"
#include "compiler/ir/text/literal.hpp"

namespace wootz::ir::text {
namespace {

enum class Occurs : uint8_t { at_most_once, once, any_times };

struct Attribute {
  std::string_view keyword;
  std::function<void()> read_value;
  Occurs occurs = Occurs::at_most_once;
};

// In any order, up to the colon or the end of the line.
void read_attributes(Scanner& in, std::string_view owner, const std::vector<Attribute>& attributes) {
  std::vector<std::string_view> keywords;
  for (const Attribute& attribute : attributes) keywords.push_back(attribute.keyword);
  std::vector<bool> given(attributes.size());
  while (!in.at(":") && !in.at_line_end()) {
    const Place place = in.here();
    const size_t i = in.choice(fmt::format("an attribute of {}", owner), keywords);
    if (given[i] && attributes[i].occurs != Occurs::any_times)
      in.fail_at(place, fmt::format("'{}' is given twice", keywords[i]));
    given[i] = true;
    attributes[i].read_value();
  }
  for (size_t i = 0; i < attributes.size(); ++i) {
    if (!given[i] && attributes[i].occurs == Occurs::once)
      in.fail_at(in.here(), fmt::format("{} needs the attribute '{}'", owner, keywords[i]));
  }
}

Attribute flag(std::string_view keyword, bool& value) {
  return {keyword, [&value] { value = true; }};
}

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

// Reads what lies between the operands and the end of the type. Literals come before the dtype that gives
// them their meaning, so they are held as tokens until then.
class OpReader {
 public:
  OpReader(Scanner& in, SizeReader& sizes, DataPool& data, Node& node)
      : in_(in), sizes_(sizes), data_(data), node_(node) {}

  void read() {
    std::visit([this](auto& op) { read(op); }, node_.op);
    in_.expect(":");
    node_.type = sizes_.type();
    std::visit(Overloaded{[&](Constant& op) { op.data = array(); }, [&](State& op) { op.initial = array(); },
                          [&](Fill& op) { op.value = scalar(); }, [&](Pad& op) { op.value = scalar(); },
                          [](auto& /*op*/) {}},
               node_.op);
  }

 private:
  struct Token {
    Place place;
    std::string_view text;
  };

  void read(Input& op) {
    op.name = in_.quoted("the input's name");
    attributes({{"strides", [&] { op.strides = sizes_.sizes(); }},
                {"offset", [&] { op.storage_offset = in_.integer(0); }}});
  }

  void read(Constant& op) { op.name = read_name_and_data(); }
  void read(State& op) { op.name = read_name_and_data(); }
  void read(Undefined& /*op*/) {}
  void read(Fill& /*op*/) { hold_literal(); }
  void read(FillSize& op) { op.value = sizes_.size(); }
  void read(Iota& /*op*/) {}
  void read(View& op) { attributes({strides(op.access), offset(op.access)}); }
  void read(Gather& op) { attributes({strides(op.access), offset(op.access), index(op.indexed)}); }

  void read(Update& op) {
    attributes(
        {strides(op.access), offset(op.access), index(op.indexed), flag("accumulates", op.accumulates)});
  }

  void read(Concat& op) {
    attributes({{"axis", [&] { op.axis = count(); }, Occurs::once}});
  }

  void read(Pad& op) {
    attributes({{"before", [&] { op.before = sizes_.sizes(); }, Occurs::once},
                {"after", [&] { op.after = sizes_.sizes(); }, Occurs::once},
                {"value", [&] { hold_literal(); }, Occurs::once}});
  }

  void read(Pointwise& /*op*/) {}

  void read(Reduce& op) {
    op.op = combiner();
    attributes({{"axes", [&] { op.axes = count(); }, Occurs::once}});
  }

  void read(Scan& op) { op.op = combiner(); }
  void read(Matmul& op) { attributes({flag("packed", op.packed)}); }

  void read(Conv& op) {
    attributes({{"window", [&] { op.window.extent = pair(); }, Occurs::once},
                {"stride", [&] { op.window.stride = pair(); }},
                {"dilation", [&] { op.window.dilation = pair(); }},
                {"padding", [&] { op.window.padding = pair(); }},
                {"groups", [&] { op.groups = in_.integer(); }},
                {"winograd", [&] { op.winograd = in_.integer(); }},
                flag("packed", op.packed)});
  }

  void read(Attention& op) {
    attributes({{"scale", [&] { hold_literal(); }, Occurs::once}, flag("causal", op.causal)});
    op.scale = static_cast<float>(scalar_of(DType::f32, bits(DType::f32, literals_[0])).real);
  }

  void read(BlockMatmul& op) { attributes(op.format, flag("by_expert", op.by_expert)); }
  void read(BlockRows& op) {
    attributes(op.format, {"rows", [&] { op.rows = in_.integer(); }, Occurs::once});
  }

  void read(CachedAttention& op) {
    attributes({{"scale", [&] { hold_literal(); }, Occurs::once},
                {"window", [&] { op.window = in_.integer(); }, Occurs::once}});
    op.scale = static_cast<float>(scalar_of(DType::f32, bits(DType::f32, literals_[0])).real);
  }

  void read(Sort& op) { attributes({flag("descending", op.descending)}); }
  void read(Reinterpret& op) {
    attributes({{"offset", [&] { op.offset = sizes_.size(); }}});
  }
  void read(Measure& op) { op.symbol = sizes_.size(); }

  void read(Loop& op) {
    const auto body = [&] {
      const Place place = in_.here();
      const auto found = data_.bodies.find(in_.integer(0));
      if (found == data_.bodies.end())
        in_.fail_at(place, "there is no body of this number before this graph");
      if (!found->second) in_.fail_at(place, "another loop has this body; give each a copy of its own");
      op.body = std::exchange(found->second, nullptr);
    };
    attributes({{"body", body, Occurs::once}, {"carries", [&] { op.carried = count(); }, Occurs::once}});
  }

  void attributes(BlockFormat& format, const Attribute& another) {
    const auto small = [&] { return static_cast<uint8_t>(in_.integer(0, UINT8_MAX)); };
    const auto code = [&] {
      return static_cast<BlockFormat::Code>(
          in_.choice("a kind of code", {std::begin(code_names), std::end(code_names)}));
    };
    attributes({{"codes", [&] { format.code = code(); }, Occurs::once},
                {"bits", [&] { format.bits = small(); }, Occurs::once},
                {"zero", [&] { format.zero = small(); }},
                {"group", [&] { format.group = small(); }},
                flag("nested", format.is_nested),
                flag("minimum", format.has_minimum),
                another});
  }

  void attributes(const std::vector<Attribute>& all) { read_attributes(in_, name_of(node_.op), all); }

  Attribute strides(Access& access) {
    return {"strides", [this, &access] { access.strides = sizes_.sizes(); }, Occurs::once};
  }

  Attribute offset(Access& access) {
    return {"offset", [this, &access] { access.offset = sizes_.size(); }};
  }

  Attribute index(std::vector<IndexedAxis>& indexed) {
    return {"index", [this, &indexed] { indexed.push_back(indexed_axis()); }, Occurs::any_times};
  }

  IndexedAxis indexed_axis() {
    IndexedAxis axis;
    in_.expect("(");
    in_.expect("extent");
    axis.extent = sizes_.size();
    in_.expect(",");
    in_.expect("stride");
    axis.stride = sizes_.size();
    axis.wraps = in_.take(",");
    if (axis.wraps) in_.expect("wraps");
    in_.expect(")");
    return axis;
  }

  int count() { return static_cast<int>(in_.integer(0, INT32_MAX)); }

  std::array<int64_t, 2> pair() {
    in_.expect("[");
    const int64_t vertical = in_.integer();
    in_.expect(",");
    const int64_t horizontal = in_.integer();
    in_.expect("]");
    return {vertical, horizontal};
  }

  ScalarOp combiner() {
    constexpr ScalarOp ops[] = {ScalarOp::add, ScalarOp::mul, ScalarOp::min, ScalarOp::max};
    return ops[in_.choice("a way to combine elements", {"add", "mul", "min", "max"})];
  }

  void hold_literal() { literals_.push_back({in_.here(), in_.literal()}); }

  std::string read_name_and_data() {
    std::string name = in_.quoted("a name");
    data_place_ = in_.here();
    if (in_.choice("'data' or 'hash'", {"data", "hash"}) == 1) {
      hash_ = read_hash();
      return name;
    }
    // Alone among lists, this one may run over several lines.
    in_.expect("[");
    for (in_.skip_blank_lines(); !in_.take("]"); in_.skip_blank_lines()) {
      hold_literal();
      in_.skip_blank_lines();
      if (!in_.take(",") && !in_.at("]")) in_.fail_expecting("',' or ']'");
    }
    return name;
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

  Scalar scalar() const { return scalar_of(node_.type.dtype, bits(node_.type.dtype, literals_[0])); }

  Array array() const {
    const Type& type = node_.type;
    if (!is_static(type.shape)) in_.fail_at(data_place_, "a tensor with data must have fixed sizes");
    Array result{.dtype = type.dtype};
    for (const Size& extent : type.shape) result.shape.push_back(extent.value());
    if (hash_) {
      result.bytes = in_.blame(data_place_, [&] { return data_.stored(*hash_); });
      return result;
    }
    const Size elements = in_.blame(data_place_, [&] { return product(type.shape); });
    if (elements != std::ssize(literals_)) {
      in_.fail_at(data_place_,
                  fmt::format("{} has {} elements, but the data has {}", type, elements, literals_.size()));
    }
    std::string bytes;
    for (const Token& token : literals_) {
      const Bits element = bits(type.dtype, token);
      bytes.append(reinterpret_cast<const char*>(&element), byte_size(type.dtype));
    }
    result.bytes = data_.written_out(bytes);
    return result;
  }

  Scanner& in_;
  SizeReader& sizes_;
  DataPool& data_;
  Node& node_;
  std::vector<Token> literals_;
  std::optional<Hash128> hash_;
  Place data_place_ = 0;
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
  OpReader(in, sizes, data, node).read();
  return node;
}

Region read_region(Scanner& in, SizeReader& sizes) {
  Region region;
  read_attributes(in, "a region",
                  {{"shape", [&] { region.shape = sizes.sizes(); }, Occurs::once},
                   {"strides", [&] { region.access.strides = sizes.sizes(); }, Occurs::once},
                   {"offset", [&] { region.access.offset = sizes.size(); }}});
  return region;
}

}  // namespace wootz::ir::text
