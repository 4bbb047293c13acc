"""What `raysl submit` sends to a cluster, and the program that receives it there."""
