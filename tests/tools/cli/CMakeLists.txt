wootz_test(cli wootz_cli)
