"""The compiled core. Imports point down the list: entry, drivers, factor, base, simd."""
