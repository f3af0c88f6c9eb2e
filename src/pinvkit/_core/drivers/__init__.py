"""From a factorisation to an answer: scaling, rank, least norm, refinement and the route."""
