// What most tests include.

#include <gmock/gmock.h>

#include <fstream>
#include <random>
#include <thread>

#include "common.hpp"
