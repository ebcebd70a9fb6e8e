"""What random numbers should be: their bits, and their distributions."""

import math

import numpy as np
import torch

STATE = "wootz.random"


def philox(counter, key):
    """Philox 4x32-10, in Python's integers or in arrays of uint64."""
    (a, b, c, d), (k0, k1) = counter, key
    for _ in range(10):
        (high0, low0), (high1, low1) = divmod(a * 0xD2511F53, 2**32), divmod(c * 0xCD9E8D57, 2**32)
        a, b, c, d = high1 ^ b ^ k0, low1, high0 ^ d ^ k1, low0
        k0, k1 = (k0 + 0x9E3779B9) % 2**32, (k1 + 0xBB67AE85) % 2**32
    return a, b, c, d


def words(seed, draw, position):
    split = [divmod(number % 2**64, 2**32)[::-1] for number in (position, draw, seed)]
    return philox(split[0] + split[1], split[2])


def standard_normal(draw, shape):
    """The float32 numbers of one draw from the seed 0."""
    position = np.arange(math.prod(shape), dtype=np.uint64).reshape(shape)
    a, _, c, _ = philox((position, 0, draw, 0), (0, 0))
    radius, turn = (a % 2**31 + 0.5) / 2**31, c % 2**24 / 2**24
    return (np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * turn)).astype(np.float32)


def assert_follows(samples, cdf, name=""):
    """Kolmogorov and Smirnov's test, which a right sampler fails for one seed in 10,000."""
    values, counts = torch.as_tensor(samples).double().unique(return_counts=True)
    distance = (counts.cumsum(0) / counts.sum() - cdf(values)).abs().max()
    assert distance < 2.23 / math.sqrt(counts.sum()), name


def normal_cdf(mean, std):
    return torch.distributions.Normal(mean, std).cdf


def discrete_cdf(*weights, start=0):
    sums = torch.tensor(weights).double().cumsum(0) / sum(weights)
    return lambda x: sums[x.long() - start]
