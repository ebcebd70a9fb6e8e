// Mutates one field of a protobuf message, and mends the lengths of the messages around it.

#include <algorithm>
#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <protozero/varint.hpp>
#include <random>
#include <string>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

namespace {

using Wire = protozero::pbf_wire_type;

struct Field {
  uint32_t number;
  Wire wire;
  std::string content;  // Without a length.
};

std::string varint(uint64_t value) {
  std::string bytes;
  protozero::write_varint(std::back_inserter(bytes), value);
  return bytes;
}

// Empty unless it could be a message.
std::vector<Field> fields_of(const std::string& message) {
  std::vector<Field> fields;
  try {
    for (protozero::pbf_reader reader(message); reader.next();) {
      Field& field = fields.emplace_back(Field{reader.tag(), reader.wire_type(), {}});
      if (field.wire == Wire::length_delimited) {
        field.content = reader.get_string();
      } else {
        const char* start = reader.data().data();
        reader.skip();
        field.content.assign(start, reader.data().data());
      }
    }
  } catch (const protozero::exception&) {
    return {};
  }
  return fields;
}

std::string message_of(const std::vector<Field>& fields) {
  std::string message;
  for (const auto& [number, wire, content] : fields) {
    message += varint(protozero::tag_and_type(number, wire));
    message += (wire == Wire::length_delimited ? varint(content.size()) : "") + content;
  }
  return message;
}

class Mutator {
 public:
  Mutator(const std::string& whole, unsigned seed) : whole_(whole), random_(seed) {}

  std::string mutated(const std::string& message, int depth) {
    std::vector<Field> fields = fields_of(message);
    if (fields.empty() || depth > most_depth || one_in(50)) return with_other_bytes(message);
    const auto field = fields.begin() + choose(fields);
    if (one_in(15)) {
      fields.erase(field);
    } else if (one_in(15)) {
      fields.insert(field, Field(*field));
    } else if (one_in(15)) {
      field->content = look_alike(*field);
    } else if (field->wire == Wire::varint) {
      field->content = varint(awkward_number());
    } else if (field->wire != Wire::length_delimited) {
      field->content[random_() % field->content.size()] = static_cast<char>(random_());
    } else if (fields_of(field->content).empty() && one_in(2)) {
      field->content =
          field->content.size() % 8 == 0 ? with_other_number(field->content) : look_alike(*field);
    } else {
      field->content = mutated(field->content, depth + 1);
    }
    return message_of(fields);
  }

 private:
  static constexpr int most_depth = 16;

  bool one_in(unsigned count) { return random_() % count == 0; }

  // Long fields hold more that could change.
  int64_t choose(const std::vector<Field>& fields) {
    std::vector<double> weights;
    for (const Field& field : fields) weights.push_back(std::clamp<double>(field.content.size(), 4, 100));
    return std::discrete_distribution<int64_t>(weights.begin(), weights.end())(random_);
  }

  uint64_t awkward_number() {
    if (!one_in(3)) return random_() % 34 - 4ULL;
    const uint64_t near_power = (uint64_t{1} << random_() % 64) + random_() % 3 - 1;
    return one_in(3) ? -near_power : near_power;
  }

  // Of a raw tensor of int64.
  std::string with_other_number(std::string bytes) {
    const uint64_t number = awkward_number();
    const size_t at = bytes.empty() ? 0 : random_() % (bytes.size() / 8) * 8;
    return bytes.replace(at, 8, reinterpret_cast<const char*>(&number), 8);
  }

  static std::string with_other_bytes(std::string bytes) {
    const size_t size = bytes.size();
    bytes.resize(size + 16);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
    return bytes;
  }

  // The content of some field in the file with the same number, or the next: a node's input becomes an
  // output.
  std::string look_alike(const Field& field) {
    std::vector<std::string> found = {field.content};
    for (std::vector<std::string> pending = {whole_}; !pending.empty();) {
      const std::vector<Field> fields = fields_of(pending.back());
      pending.pop_back();
      for (const Field& other : fields) {
        if (other.wire == field.wire && other.number - field.number <= 1) found.push_back(other.content);
        if (other.wire == Wire::length_delimited) pending.push_back(other.content);
      }
    }
    return found[random_() % found.size()];
  }

  const std::string& whole_;
  std::mt19937_64 random_;
};

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  const std::string whole(reinterpret_cast<const char*>(data), size);
  const std::string mutated = Mutator(whole, seed).mutated(whole, 0);
  if (mutated.size() > capacity) return size;
  std::ranges::copy(mutated, data);
  return mutated.size();
}
