wootz_test(plan wootz_plan)
