"""What every stored record holds, declared apart from the classes that hold it in memory."""
