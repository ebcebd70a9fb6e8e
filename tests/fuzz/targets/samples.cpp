// The input is the pickle that lists an export's two example inputs. It is zipped afresh, so that no mutation
// is lost to a checksum.

#include "frontends/pt2/samples.hpp"

#include "fuzz/target.hpp"
#include "support/zipped.hpp"

void wootz::fuzz::read_input(const Bytes& input) {
  const std::string storage(1024, '\0');
  const test::Members members = {{"archive/data.pkl", std::string(input.text())},
                                 {"archive/data/0", storage},
                                 {"archive/data/1", storage}};
  pt2::read_samples(test::zipped(members), 2);
}
