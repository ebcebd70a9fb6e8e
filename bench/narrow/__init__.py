"""Speed and accuracy in bfloat16 and int8."""
