#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "compiler/cpu/variants.hpp"

namespace wootz::test {
namespace {

using abi::Index;

// Each takes (destination, source) and (count, stride), where a count of zero stands for All.
constexpr std::pair<std::string_view, std::string_view> moves[] = {
    {"load", "store(to, load(from, n), All{})"},
    {"load_strided", "store(to, load_strided(from, stride, n), All{})"},
    {"store", "store(to, load(from, All{}), n)"},
    {"store_strided", "store_strided(to, stride, load(from, All{}), n)"},
    {"from_bits", "store(to, from_bits<T>(stride), All{})"},
    {"splat", "store(to, splat<T>(load(from, All{})[stride]), All{})"},
};

constexpr std::pair<std::string_view, std::string_view> lane_kernels[] = {
    {"numbers", "store((i64*)call.buffers[0], lane_numbers(), All{});"},
    {"active_lanes", "store((boolean*)call.buffers[0], active(Some{int(call.sizes[0])}), All{});"},
    {"any_lane", "*(boolean*)call.buffers[0] = any(load((boolean*)call.buffers[1], All{}));"},
    {"fold", R"(
      const auto unordered = [](auto a, auto b) { return sub(mul(a, splat<i64>(3)), b); };
      store((i64*)call.buffers[0], across_lanes(load((i64*)call.buffers[1], All{}), unordered), All{});)"},
    {"transposed", R"(
      Vec<f32> rows[lanes];
      for (int i = 0; i < lanes; ++i) rows[i] = load((f32*)call.buffers[1] + i * lanes, All{});
      transpose(rows);
      for (int i = 0; i < lanes; ++i) store((f32*)call.buffers[0] + i * lanes, rows[i], All{});)"},
};

std::string name_of(std::string_view move, DType dtype) {
  return fmt::format("{}_{}", move, kernel_type(dtype));
}

const std::vector<Variant>& vector_variants() {
  static const std::vector<Variant> built = [] {
    std::string source = "static_assert(sizeof(Vec<f32>) == lanes * sizeof(f32) && int(All{}) == lanes);\n";
    for (const DType dtype : all_dtypes) {
      for (const auto& [move, statement] : moves) {
        source += kernel(name_of(move, dtype), fmt::format(R"(
          using T = {};
          const auto move = [&](T* to, const T* from, auto n, Index stride) {{ {}; }};
          if (call.sizes[0] == 0) return move((T*)call.buffers[0], (T*)call.buffers[1], All{{}}, call.sizes[1]);
          move((T*)call.buffers[0], (T*)call.buffers[1], Some{{int(call.sizes[0])}}, call.sizes[1]);)",
                                                           kernel_type(dtype), statement));
      }
    }
    for (const auto& [name, body] : lane_kernels) source += kernel(name, body);
    return build_variants({source});
  }();
  return built;
}

// Memory that ends where a page begins that cannot be touched.
class Guarded {
 public:
  explicit Guarded(std::string_view content) : size_(content.size()) {
    mprotect(pages_ + page_bytes_, page_bytes_, PROT_NONE);
    std::memcpy(data(), content.data(), size_);
  }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  ~Guarded() { munmap(pages_, 2 * page_bytes_); }

  char* data() const { return pages_ + page_bytes_ - size_; }
  std::string content() const { return {data(), size_}; }

 private:
  size_t size_;
  size_t page_bytes_ = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  char* pages_ = static_cast<char*>(
      mmap(nullptr, 2 * page_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

std::string random_elements(DType dtype, Index count) {
  static std::mt19937 random(1);
  std::string bytes(count * byte_size(dtype), 0);
  for (char& byte : bytes) byte = static_cast<char>(random() % (dtype == DType::boolean ? 2 : 256));
  return bytes;
}

// Moves between a whole vector and elements that lie `stride` apart, the highest of them next to a guard
// page.
void check_move(const Variant& variant, std::string_view move, DType dtype, Index count, Index stride) {
  const Index size = byte_size(dtype);
  const Index used = count == 0 ? variant.lanes : count;
  const Index extent = (used - 1) * std::abs(stride) + 1;
  const Index first = stride < 0 ? extent - 1 : 0;
  const Guarded spread(random_elements(dtype, extent));
  const Guarded whole(random_elements(dtype, variant.lanes));

  const bool stores = move.starts_with("store");
  std::string expected = stores ? spread.content() : std::string(variant.lanes * size, 0);
  for (Index lane = 0; lane < used; ++lane) {
    const Index in_spread = (first + lane * stride) * size;
    if (stores) std::memcpy(&expected[in_spread], whole.data() + lane * size, size);
    if (!stores) std::memcpy(&expected[lane * size], spread.data() + in_spread, size);
  }
  std::vector<const void*> buffers = {whole.data(), spread.data() + first * size};
  if (stores) std::swap(buffers[0], buffers[1]);
  variant.run(name_of(move, dtype), buffers, {count, stride});
  EXPECT_EQ((stores ? spread : whole).content(), expected)
      << name_of(move, dtype) << " of " << count << " with stride " << stride << " on " << variant.name;
}

TEST(Vector, MovesTouchOnlyTheirOwnElements) {
  for (const Variant& variant : vector_variants()) {
    for (const DType dtype : all_dtypes) {
      for (Index count = 0; count <= variant.lanes; ++count) {
        for (const std::string_view move : {"load", "store"}) check_move(variant, move, dtype, count, 1);
        for (const std::string_view move : {"load_strided", "store_strided"}) {
          for (const Index stride : {3, 0, -2}) check_move(variant, move, dtype, count, stride);
        }
      }
    }
  }
}

TEST(Vector, SplatsKeepEveryBit) {
  for (const Variant& variant : vector_variants()) {
    for (const DType dtype : all_dtypes) {
      const Index size = byte_size(dtype);
      // Among them are the negative zeros, and signalling NaNs.
      for (uint64_t bits : {uint64_t{1}, uint64_t{1} << (8 * size - 1), uint64_t{0x7ff00000'7f807c01}}) {
        if (dtype == DType::boolean) bits %= 2;
        const std::string element(reinterpret_cast<const char*>(&bits), size);
        std::string expected;
        for (int lane = 0; lane < variant.lanes; ++lane) expected += element;

        std::string result = random_elements(dtype, variant.lanes);
        variant.run(name_of("from_bits", dtype), {result.data(), nullptr}, {0, static_cast<Index>(bits)});
        EXPECT_EQ(result, expected) << name_of("from_bits", dtype) << " on " << variant.name;

        result = random_elements(dtype, variant.lanes - 1) + element;
        variant.run(name_of("splat", dtype), {result.data(), result.data()}, {0, variant.lanes - 1});
        EXPECT_EQ(result, expected) << name_of("splat", dtype) << " on " << variant.name;
      }
    }
  }
}

TEST(Vector, NumbersAndMasksItsLanes) {
  for (const Variant& variant : vector_variants()) {
    SCOPED_TRACE(variant.name);
    std::vector<int64_t> numbers(variant.lanes, -1);
    variant.run("numbers", {numbers.data()});
    bool any = true;
    variant.run("any_lane", {&any, std::string(widest, 0).data()});
    EXPECT_FALSE(any);
    for (int lane = 0; lane < variant.lanes; ++lane) {
      EXPECT_EQ(numbers[lane], lane);
      std::string mask(variant.lanes, 0);
      mask[lane] = 1;
      any = false;
      variant.run("any_lane", {&any, mask.data()});
      EXPECT_TRUE(any);
      variant.run("active_lanes", {mask.data()}, {lane + 1});
      EXPECT_EQ(mask, std::string(lane + 1, 1) + std::string(variant.lanes - lane - 1, 0));
    }
  }
}

TEST(Vector, CombinesLanesByHalves) {
  for (const Variant& variant : vector_variants()) {
    std::vector<int64_t> values(variant.lanes);
    std::generate(values.begin(), values.end(), std::mt19937(2));
    std::vector<int64_t> result(variant.lanes);
    variant.run("fold", {result.data(), values.data()});
    for (int half = variant.lanes / 2; half > 0; half /= 2) {
      for (int lane = 0; lane < half; ++lane) values[lane] = values[lane] * 3 - values[lane + half];
    }
    EXPECT_EQ(result, std::vector(variant.lanes, values[0])) << variant.name;
  }
}

TEST(Vector, Transposes) {
  for (const Variant& variant : vector_variants()) {
    const size_t side = variant.lanes;
    std::vector<float> matrix(side * side);
    std::iota(matrix.begin(), matrix.end(), 0.0F);
    std::vector<float> result(matrix.size());
    variant.run("transposed", {result.data(), matrix.data()});
    for (size_t i = 0; i < result.size(); ++i)
      ASSERT_EQ(result[i], matrix[i % side * side + i / side]) << variant.name;
  }
}

}  // namespace
}  // namespace wootz::test
