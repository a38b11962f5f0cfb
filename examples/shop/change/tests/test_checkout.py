from shop.checkout import discounted, total


def test_a_discount_is_rounded():
    assert discounted(999, 25) == 749
    assert discounted(1997, 25) == 1498


def test_total_without_coupons():
    assert total([250, 199]) == 449
