"""`survey teach`: an operator corrects the result in a browser, and the cascade learns at once."""
