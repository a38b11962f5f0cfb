from shop.cart import subtotal


def test_subtotal():
    assert subtotal([250, 199]) == 449
